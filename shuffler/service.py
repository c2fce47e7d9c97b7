"""The controller as a process: its connection, its HTTP endpoints and its signals."""

import asyncio
import asyncio.sslproto
import ctypes
import signal
import sys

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

_M_MMAP_THRESHOLD = -3


async def serve(
    settings: Settings,
    registry: Registry | None,
    kubeconfig: str | None,
    context: str | None,
    address: Address,
) -> None:
    """Run until SIGTERM or SIGINT."""
    _tune_memory()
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


def _tune_memory() -> None:
    """asyncio allocates 256 KiB for each TLS connection, and as much again for every read.

    A TLS record has 16 KiB, so less will do, and saves a tenth of the CPU time. What large blocks remain must
    stay off the heap, where they leave holes that small objects then pin. glibc maps them separately at
    first, but raises its threshold for that unless it is set.
    """
    asyncio.sslproto.SSLProtocol.max_size = 32 * 1024
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 128 * 1024)
