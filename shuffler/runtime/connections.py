"""Bounds what a server's clients can make it hold: how many connections, and how many bytes for them.

Past a bound, another connection is closed. None is refused, since that would keep out probes and the API
server along with a flood.
"""

import asyncio
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import Callable
from typing import Any, cast

from aiohttp import web

from shuffler.runtime.logs import Log

log = Log(__name__)

MOST_BYTES = 32 * 2**20  # Of all unfinished requests and answers together.
_LONG = 16 * 2**10  # Longer headers, or a longer answer, end their connection.
_MOST_HEADERS = 64
_MOST_AHEAD = 1  # Requests that wait behind another. Parsed, one can take fifty times its bytes.
_TLS_RECORD = 16 * 2**10


class Connections:
    def __init__(
        self,
        server: web.Server,
        flag: str,
        tls: Callable[[], ssl.SSLContext] | None,
        most: int,
        idle_timeout: float,
    ) -> None:
        self._server, self._flag, self._tls, self._most = server, flag, tls, most
        self._idle_timeout = idle_timeout
        # Each open connection is in one of these two, in which the next to be closed comes first.
        self._unproven: dict[_Http, asyncio.Transport] = {}
        self._proven: dict[_Http, asyncio.Transport] = {}  # A request of theirs has succeeded.
        self._held: dict[_Http, int] = {}
        self._bytes = 0  # The sum of `_held`.

    def accept(self) -> asyncio.BaseProtocol:
        http = _Http(self, self._server, self._idle_timeout)
        return _Tls(self, http, self._tls()) if self._tls else http

    def add(self, connection: "_Http", transport: asyncio.BaseTransport) -> None:
        if len(self._held) >= self._most:
            self._close(self._least_useful(), "Too many connections; closing the least useful")
        self._unproven[connection], self._held[connection] = cast(asyncio.Transport, transport), 0

    def prove(self, connection: "_Http") -> None:
        if transport := self._proven.pop(connection, None) or self._unproven.pop(connection, None):
            self._proven[connection] = transport

    def hold(self, connection: "_Http", change: int) -> None:
        if (held := self._held.get(connection)) is None:
            return
        change = max(change, -held)
        self._held[connection] += change
        self._bytes += change
        while self._bytes > MOST_BYTES:
            largest = max(self._held, key=self._held.__getitem__)
            self._close(largest, "Too many bytes in flight; closing the connection with the most")

    def remove(self, connection: "_Http") -> asyncio.Transport | None:
        self._bytes -= self._held.pop(connection, 0)
        return self._proven.pop(connection, None) or self._unproven.pop(connection, None)

    def _least_useful(self) -> "_Http":
        """Newcomers have a quarter of the places, so that each gets the time to send its first request."""
        if len(self._unproven) > self._most // 4:
            return next(iter(self._unproven))
        idle = (each for each in self._proven if not self._held[each])
        return next(idle, None) or next(iter(self._proven))

    def _close(self, connection: "_Http", why: str) -> None:
        if transport := self.remove(connection):
            log.recurring(why, on=self._flag, peer=transport.get_extra_info("peername"))
            transport.abort()


class _Http(web.RequestHandler):
    """It holds the bytes of a request from their arrival until the answer has left."""

    def __init__(self, connections: Connections, server: web.Server, idle_timeout: float) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=idle_timeout,
            max_headers=_MOST_HEADERS,
            auto_decompress=False,
        )
        self._connections = connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if not transport.get_extra_info("sslcontext"):
            self._connections.add(self, transport)
        cast(asyncio.Transport, transport).set_write_buffer_limits(_LONG)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._connections.remove(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._connections.hold(self, len(data))
        super().data_received(data)
        if len(self._messages) > 1 + _MOST_AHEAD and (transport := self._connections.remove(self)):
            transport.abort()

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        """aiohttp keeps a request and its answer until the next, and OpenSSL's buffers never shrink."""
        request._read_bytes = None
        headers = len(request.raw_path) + sum(len(key) + len(value) for key, value in request.raw_headers)
        size = resp.content_length or 0
        if max(size, headers) > _LONG or not request.content.at_eof():
            resp.force_close()
            self._connections.hold(self, size)
        finished = await super().finish_response(request, resp, start_time)
        if resp.keep_alive:
            self._connections.hold(self, -_most_bytes_of(request, headers))
            if resp.status < web.HTTPBadRequest.status_code:
                self._connections.prove(self)
        return finished


def _most_bytes_of(request: web.BaseRequest, headers: int) -> int:
    """With a guess at the framing that errs upward, so that nothing adds up over a connection's life."""
    body = request.content.total_bytes
    return headers + 1024 + body + (body // 64 if request.content_length is None else 0)


class _Tls(SSLProtocol):
    """aiohttp knows of no connection before its handshake."""

    max_size = _TLS_RECORD

    def __init__(self, connections: Connections, http: _Http, context: ssl.SSLContext) -> None:
        super().__init__(asyncio.get_running_loop(), http, context, None, server_side=True)  # type: ignore[arg-type]
        self._connections, self._http = connections, http

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._connections.add(self._http, transport)
        cast(asyncio.Transport, transport).set_write_buffer_limits(_LONG)
        cast(Any, self._app_transport).set_read_buffer_limits(_TLS_RECORD)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._connections.remove(self._http)
        super().connection_lost(exc)
