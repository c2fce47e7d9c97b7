"""The HTTP endpoints for Prometheus and for the kubelet's probes."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, disable_created_metrics, generate_latest

from shuffler.errors import InputError
from shuffler.units import Address

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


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
async def serving(app: web.Application, address: Address, flag: str) -> AsyncIterator[Address]:
    """Serve `app`, and give the address in use, which differs from `address` if its port is 0."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port).start()
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
            raise InputError(f"cannot listen on {address}: {why}; choose another {flag}") from None
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()
