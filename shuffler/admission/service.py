"""The router as a process: the state and its watches, the two servers, and an orderly stop."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from shuffler.admission.certificate import Certificate
from shuffler.admission.router.metrics import RouterMetrics
from shuffler.admission.router.router import Router
from shuffler.admission.webhook import Webhook
from shuffler.api.objects import Kind
from shuffler.cluster.node_watch import NodeWatch
from shuffler.cluster.policy_watch import PolicyWatch
from shuffler.cluster.scheduler_watch import SchedulerWatch
from shuffler.cluster.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.policy.source import SchedulerDefaults
from shuffler.reporting.server import metrics_app, serving
from shuffler.runtime import process
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import run_all, supervised
from shuffler.runtime.timing import wall_clock
from shuffler.settings import Settings
from shuffler.units import Address

log = Log(__name__)

_MOST_CONNECTIONS = 512  # An API server opens one for each pod that it is admitting.


@dataclass(frozen=True)
class Options:
    kubeconfig: str | None
    context: str | None
    address: Address
    metrics_address: Address
    cert_dir: Path
    shutdown_delay: float


async def serve(settings: Settings, options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    process.prepare(on_stop=stop.set)
    certificate, policies = Certificate(options.cert_dir), SchedulerDefaults(settings, None)
    state = ClusterState(settings, policies.current, wall_clock, PRODUCTION)
    metrics = RouterMetrics(state)
    metrics.certificate_expiry.set_function(certificate.expiry_timestamp)
    webhook = Webhook(Router(state, metrics), metrics)

    def problem() -> str | None:
        filling = None if state.synced else "the Leases have not been read"
        return "stopping" if stop.is_set() else certificate.problem or state.problem or filling

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        connection = await enter(connect(options.kubeconfig, options.context))
        client = Client(connection)
        nodes = NodeWatch(state, client, {}, kinds=[Kind.NODE])
        watches = SchedulerWatch(state, client), nodes, PolicyWatch(state, policies)
        probes = metrics_app(metrics.registry, problem)
        reports = await enter(serving(probes, options.metrics_address, "--metrics-address"))
        reviews = await enter(
            serving(webhook.app, options.address, "--address", lambda: certificate.context, _MOST_CONNECTIONS)
        )
        urls = {"webhook": f"https://{reviews}/route", "metrics": f"http://{reports}/metrics"}
        log.info("Starting", server=connection.server, **urls)
        runs = (*(each.run for each in watches), certificate.watch, process.release_memory)
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(supervised(lambda: run_all(*runs)))
            await stop.wait()
            webhook.stopping = True
            await asyncio.sleep(options.shutdown_delay)
            await webhook.finish()
            running.cancel()
    log.info("Stopped")
