"""The HTTP endpoint that the API server calls."""

import asyncio
from contextlib import suppress

from aiohttp import web

from shuffler.admission.router.metrics import RouterMetrics
from shuffler.admission.router.router import Router
from shuffler.kube.scheduling.admission import Unreadable, allow, read_review

MOST_BYTES = 8 * 2**20  # The API server takes a pod of 3 MiB, and the review of an update holds two.
_MOST_BYTES_IN_FLIGHT = 3 * MOST_BYTES
_USUAL_BYTES = 64 * 2**10  # A review up to this size is always read. The cap on connections bounds those.
_PATIENCE = 10.0  # For a body. The API server has given up long before.


class Webhook:
    def __init__(self, router: Router, metrics: RouterMetrics) -> None:
        self._router = router
        self._metrics = metrics
        self.stopping = False  # Each answer ends its connection, so the next review goes to another replica.
        self._in_flight = 0  # In bytes.
        self._idle = asyncio.Event()
        self._idle.set()
        self.app = web.Application(client_max_size=MOST_BYTES, handler_args={"auto_decompress": False})
        self.app.add_routes([web.post("/route", self._handle)])

    async def finish(self) -> None:
        """Wait for the reviews in flight. Once aiohttp is shutting down, it reads no more of their bodies."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), _PATIENCE)

    async def _handle(self, request: web.Request) -> web.Response:
        if (size := request.content_length or MOST_BYTES) > MOST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MOST_BYTES, size)
        if size > _USUAL_BYTES and self._in_flight + size > _MOST_BYTES_IN_FLIGHT:
            raise web.HTTPServiceUnavailable(text="too many large reviews are in flight\n")
        self._in_flight += size
        self._idle.clear()
        try:
            with self._metrics.duration.time():
                response = await self._answer(request)
        finally:
            self._in_flight -= size
            if not self._in_flight:
                self._idle.set()
        if self.stopping:
            response.force_close()
        return response

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_PATIENCE):
                review = read_review(await request.read())
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            return web.Response(status=400, text="the body did not arrive whole\n")
        except Unreadable as error:
            return web.Response(status=400, text=f"{error!s:.500}\n")
        return web.Response(body=allow(review, self._router.review(review)), content_type="application/json")
