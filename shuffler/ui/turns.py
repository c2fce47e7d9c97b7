"""Queues for the page's requests, so that they leave the controller most of its time."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from shuffler.errors import InputError
from shuffler.kube.errors import KubeError
from shuffler.runtime.timing import now

_MOST_WAITING = 16
_LONGEST_REQUEST = 60.0


class Turns:
    """One request at a time, and after each a rest of three times as long."""

    def __init__(self, longest_rest: float = 2.0) -> None:
        self._longest_rest = longest_rest
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._rested_at = 0.0

    def handler(self, view: Callable[[web.Request], Awaitable[object]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            if self._waiting >= _MOST_WAITING:
                return json_response({"error": "too many requests are waiting; try again"}, 429)
            self._waiting += 1
            try:
                async with asyncio.timeout(_LONGEST_REQUEST), self._turn:
                    await asyncio.sleep(max(self._rested_at - now(), 0))
                    started = now()
                    try:
                        return json_response(await view(request))
                    finally:
                        self._rested_at = now() + min(3 * (now() - started) + 0.01, self._longest_rest)
            except InputError as error:
                return json_response({"error": str(error)}, 400)
            except KubeError as error:
                return json_response({"error": str(error)}, 502)
            except TimeoutError:
                return json_response({"error": f"no answer within {_LONGEST_REQUEST:g} s"}, 503)
            finally:
                self._waiting -= 1

        return handle


def json_response(document: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), status=status, content_type="application/json")
