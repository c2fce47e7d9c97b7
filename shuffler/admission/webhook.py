"""The HTTP endpoints that the API server calls, and the one that a standby calls."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from aiohttp import web

from shuffler.admission.binder import peers
from shuffler.admission.binder.binder import Binder
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.verdict import Result
from shuffler.admission.departure import DepartureCheck
from shuffler.admission.evictions import EvictionCheck
from shuffler.admission.reviews import Unreadable, allow, read_bind, read_review, refuse
from shuffler.admission.router.metrics import RouterMetrics
from shuffler.admission.router.router import Router
from shuffler.runtime.logs import Log

log = Log(__name__)

MOST_BYTES = 8 * 2**20  # The API server takes a pod of 3 MiB, and the review of an update holds two.
_MOST_BYTES_IN_FLIGHT = 3 * MOST_BYTES
_USUAL_BYTES = 64 * 2**10  # A review up to this size is always read. The cap on connections bounds those.
_PATIENCE = 10.0  # For a body. The API server has given up long before.

_Answer = Callable[[bytes], Awaitable[bytes | None]]  # None: this replica cannot answer.


class Webhook:
    def __init__(
        self,
        router: Router,
        router_metrics: RouterMetrics,
        binder: Binder,
        binder_metrics: BinderMetrics,
        evictions: EvictionCheck,
    ) -> None:
        self._router, self._binder, self._binder_metrics = router, binder, binder_metrics
        self._departure, self._evictions = DepartureCheck(binder.groups, binder.cache), evictions
        self.stopping = False  # Each answer ends its connection, so the next review goes to another replica.
        self._in_flight = 0  # In bytes.
        self._idle = asyncio.Event()
        self._idle.set()
        self.app = web.Application(client_max_size=MOST_BYTES)
        self.app.add_routes(
            [
                web.post("/route", partial(self._handle, self._route, router_metrics.duration.time)),
                web.post("/bind", partial(self._handle, self._bind, binder_metrics.duration.time)),
                web.post("/evict", partial(self._handle, self._evict, nullcontext)),
                web.post("/departure", partial(self._handle, self._depart, nullcontext)),
                web.post(peers.PATH, partial(self._handle, partial(peers.answer, binder), nullcontext)),
            ]
        )

    async def finish(self) -> None:
        """Wait for the reviews in flight. Once aiohttp is shutting down, it reads no more of their bodies."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), _PATIENCE)

    async def _route(self, body: bytes) -> bytes:
        review = read_review(body)
        return allow(review, await self._router.review(review))

    async def _bind(self, body: bytes) -> bytes:
        review = read_review(body)
        try:
            bind = read_bind(review)
        except Unreadable as error:
            log.recurring("Admitting a bind that cannot be read", problem=f"{error!s:.500}")
            self._binder_metrics.count(Result.UNREADABLE)
            return allow(review)
        verdict = await self._binder.review(bind)
        return refuse(review, verdict.reason) if verdict.reason else allow(review)

    async def _evict(self, body: bytes) -> bytes:
        review = read_review(body)
        try:
            objection = await self._evictions.objection(review)
        except Unreadable as error:  # An error would keep most members from ever evicting this pod.
            log.recurring("Admitting an eviction that cannot be read", problem=f"{error!s:.500}")
            objection = None
        return refuse(review, objection) if objection else allow(review)

    async def _depart(self, body: bytes) -> bytes:
        """With --no-hooks, Helm 3 deletes the router first and its webhook last."""
        review = read_review(body)
        objection = await self._departure.objection(review)
        return refuse(review, objection) if objection and not self.stopping else allow(review)

    async def _handle(
        self, answer: _Answer, timed: Callable[[], AbstractContextManager[object]], request: web.Request
    ) -> web.Response:
        if (size := request.content_length or MOST_BYTES) > MOST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MOST_BYTES, size)
        if size > _USUAL_BYTES and self._in_flight + size > _MOST_BYTES_IN_FLIGHT:
            raise web.HTTPServiceUnavailable(text="too many large reviews are in flight\n")
        self._in_flight += size
        self._idle.clear()
        try:
            with timed():
                response = await _respond(answer, request)
        finally:
            self._in_flight -= size
            if not self._in_flight:
                self._idle.set()
        if self.stopping:
            response.force_close()
        return response


async def _respond(answer: _Answer, request: web.Request) -> web.Response:
    try:
        # Most bodies come with their headers, and a timer costs as much as a verdict.
        async with nullcontext() if request.content.is_eof() else asyncio.timeout(_PATIENCE):
            body = await request.read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        return web.Response(status=400, text="the body did not arrive whole\n")
    try:
        reply = await answer(body)
    except Unreadable as error:
        return web.Response(status=400, text=f"{error!s:.500}\n")
    if reply is None:
        return web.Response(status=503, text="this replica does not lead the binder\n")
    return web.Response(body=reply, content_type="application/json")
