"""The controller as a process: its connection, its HTTP endpoints and its signals."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.node_shuffler import NodeShuffler
from shuffler.plugins.registry import Registry
from shuffler.reporting.metrics import Metrics
from shuffler.runtime import process
from shuffler.runtime.logs import Log
from shuffler.runtime.server import metrics_app, serving
from shuffler.runtime.supervision import run_all
from shuffler.settings import Settings
from shuffler.units import Address

log = Log(__name__)


@dataclass(frozen=True)
class Endpoints:
    kubeconfig: str | None
    context: str | None
    metrics: Address
    ui: Address | None


async def serve(settings: Settings, registry: Registry | None, endpoints: Endpoints) -> None:
    """Run until SIGTERM or SIGINT."""
    task = asyncio.create_task(_serve(settings, registry, endpoints))
    process.prepare(on_stop=task.cancel)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    log.info("Stopped")


async def _serve(settings: Settings, registry: Registry | None, endpoints: Endpoints) -> None:
    metrics = Metrics()
    async with AsyncExitStack() as stack:
        connecting = connect(endpoints.kubeconfig, endpoints.context, on_response=metrics.count_request)
        connection = await stack.enter_async_context(connecting)
        shuffler = NodeShuffler(Client(connection), settings, registry=registry, metrics=metrics)
        app = metrics_app(metrics.registry, lambda: shuffler.state.problem)
        bound = await stack.enter_async_context(serving(app, endpoints.metrics, "--metrics-address"))
        urls = {"metrics": f"http://{bound}/metrics"}
        runs: list[Callable[[], Awaitable[None]]] = [process.release_memory]
        if endpoints.ui:
            from shuffler.ui.server import ui_app  # Most deployments never need it.

            app, overview = ui_app(shuffler, endpoints.ui)
            runs.append(overview.run)
            page = serving(app, endpoints.ui, "--ui-address")
            urls["ui"] = f"http://{await stack.enter_async_context(page)}/"
        log.info("Starting", server=connection.server, **urls)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(run_all(*runs))
            await shuffler.run()
