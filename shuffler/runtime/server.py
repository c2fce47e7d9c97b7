"""How every server of ours listens, and the endpoints for Prometheus and for the kubelet's probes.

`/healthz` does not depend on the API server, since a restart would not bring that back.
"""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from aiohttp import web
from prometheus_client import CollectorRegistry, disable_created_metrics, generate_latest

from shuffler.errors import InputError
from shuffler.runtime.connections import Connections
from shuffler.units import Address

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_MOST_CONNECTIONS = 128  # Files must be left for the API server.
_ACCEPTED_AT_ONCE = 4  # In one turn of the event loop. A connection can be counted only two turns later.
_HEADER_TIMEOUT = 20.0  # From the start of a connection, or from its last response.


def metrics_app(registry: CollectorRegistry, problem: Callable[[], str | None]) -> web.Application:
    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": _TEXT_FORMAT})

    async def healthz(_: web.Request) -> web.Response:
        """An answer proves that the event loop runs."""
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

    `tls` is asked for each new connection, so the certificate may change. Such a server is open to the
    cluster, so a handler is cancelled when its client has gone, and the bound on connections bounds handlers.
    """
    runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=tls is not None)
    await runner.setup()
    try:
        assert runner.server
        try:
            listener = await asyncio.get_running_loop().create_server(
                Connections(runner.server, flag, tls, most_connections, _HEADER_TIMEOUT).accept,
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
