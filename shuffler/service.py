"""The controller as a process: its connection, its HTTP endpoints and its signals."""

import asyncio
import signal

from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.logs import Log
from shuffler.node_shuffler import NodeShuffler
from shuffler.plugins.registry import Registry
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.server import metrics_app, serving
from shuffler.settings import Settings
from shuffler.units import Address

log = Log(__name__)


async def serve(
    settings: Settings,
    registry: Registry | None,
    kubeconfig: str | None,
    context: str | None,
    address: Address,
) -> None:
    """Run until SIGTERM or SIGINT."""
    task = asyncio.create_task(_serve(settings, registry, kubeconfig, context, address))
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    log.info("Stopped")


async def _serve(
    settings: Settings,
    registry: Registry | None,
    kubeconfig: str | None,
    context: str | None,
    address: Address,
) -> None:
    metrics = Metrics()
    async with connect(kubeconfig, context, on_response=metrics.count_request) as connection:
        shuffler = NodeShuffler(Client(connection), settings, registry=registry, metrics=metrics)
        app = metrics_app(metrics.registry, lambda: shuffler.problem)
        async with serving(app, address, "--metrics-address") as bound:
            log.info("Starting", server=connection.server, metrics=f"http://{bound}/metrics")
            await shuffler.run()
