"""How every server of ours listens, and the endpoints for Prometheus and for the kubelet's probes.

Past the limit on connections, a new one closes the oldest, so that a probe still gets through.
`/healthz` does not depend on the API server, since a restart would not bring that back.
"""

import asyncio
import os
import socket
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from aiohttp import web
from prometheus_client import CollectorRegistry, disable_created_metrics, generate_latest

from shuffler.errors import InputError
from shuffler.runtime.logs import Log
from shuffler.units import Address

log = Log(__name__)

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_MOST_CONNECTIONS = 128
_ACCEPTED_AT_ONCE = 4  # In one turn of the event loop. A connection can be counted only two turns later.
_HEADER_TIMEOUT = 20.0  # From the start of a connection, or from its last response.


def metrics_app(registry: CollectorRegistry, problem: Callable[[], str | None]) -> web.Application:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": _TEXT_FORMAT})

    async def healthz(_: web.Request) -> web.Response:
        """An answer proves that the event loop runs. A restart would not bring an API server back."""
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        why = problem()
        return web.Response(status=503, text=f"not ready: {why}\n") if why else web.Response(text="ok\n")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", healthz), web.get("/readyz", readyz)])
    return app


@asynccontextmanager
async def serving(
    app: web.Application,
    address: Address,
    flag: str,
    tls: Callable[[], ssl.SSLContext] | None = None,
    most_connections: int = _MOST_CONNECTIONS,
) -> AsyncIterator[Address]:
    """Serve `app`, and give the address in use, which differs from `address` if its port is 0.

    `tls` is asked for each new connection, so the certificate may change.
    """
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, keepalive_timeout=_HEADER_TIMEOUT)
    await runner.setup()
    try:
        assert runner.server
        try:
            listener = await asyncio.get_running_loop().create_server(
                _Connections(runner.server, flag, tls, most_connections).accept,
                address.host or None,
                address.port,
                backlog=_ACCEPTED_AT_ONCE,
            )
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
            raise InputError(f"cannot listen on {address}: {why}; choose another {flag}") from None
        with closing(listener):
            # asyncio gave the kernel that backlog too, which would drop a probe.
            for each in listener.sockets:
                with each.dup() as same:
                    same.listen(socket.SOMAXCONN)
            yield Address(address.host, listener.sockets[0].getsockname()[1])
    finally:
        await runner.cleanup()


class _Connections:
    """Files must be left for the API server. The oldest connection goes, so that a probe still gets in."""

    def __init__(
        self, server: web.Server, flag: str, tls: Callable[[], ssl.SSLContext] | None, most: int
    ) -> None:
        self._server, self._flag, self._tls, self._most = server, flag, tls, most
        self._encrypted: list[asyncio.Transport] = []  # aiohttp knows of none before its handshake.

    def accept(self) -> asyncio.BaseProtocol:
        transports = self._encrypted if self._tls else [each.transport for each in self._server.connections]
        open_ = [each for each in transports if each and not each.is_closing()]
        for oldest in open_[: 1 - self._most]:
            peer = oldest.get_extra_info("peername")
            log.recurring("Too many connections; closing the oldest", on=self._flag, peer=peer)
            oldest.abort()
        if not self._tls:
            return self._server()
        self._encrypted[:] = open_
        return _Tls(self._server(), self._tls(), self._encrypted)


class _Tls(SSLProtocol):
    def __init__(
        self, inner: asyncio.Protocol, context: ssl.SSLContext, made: list[asyncio.Transport]
    ) -> None:
        super().__init__(asyncio.get_running_loop(), inner, context, None, server_side=True)  # type: ignore[arg-type]
        self._made = made

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._made.append(transport)
        super().connection_made(transport)
