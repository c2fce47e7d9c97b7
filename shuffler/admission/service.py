"""The router as a process: its parts and their watches, the two servers, and an orderly stop."""

import asyncio
import asyncio.sslproto
import socket
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from shuffler.admission.binder.binder import Binder, Endpoint
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.peers import asking_peers
from shuffler.admission.certificate.files import CertificateFiles
from shuffler.admission.certificate.secret import CertificateSecret
from shuffler.admission.certificate.serving import Certificate
from shuffler.admission.evictions import EvictionCheck
from shuffler.admission.router.metrics import RouterMetrics
from shuffler.admission.router.router import Router
from shuffler.admission.webhook import Webhook
from shuffler.cache.changes import SchedulersChanged
from shuffler.cache.policy_watch import PolicyWatch
from shuffler.cache.scheduler_watch import SchedulerWatch
from shuffler.cache.state import ClusterState
from shuffler.errors import InputError
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.policy.source import SchedulerDefaults
from shuffler.runtime import process
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.logs import Log
from shuffler.runtime.server import metrics_app, serving
from shuffler.runtime.supervision import run_all, supervised
from shuffler.runtime.timing import wall_clock
from shuffler.settings import Settings
from shuffler.units import Address

log = Log(__name__)

_MOST_CONNECTIONS = 512  # An API server opens one for each request that it is admitting.
# From the API server, in one turn of the event loop. With less, many connections with reviews starve the one
# with the pods' events, and each bind whose pod the watch has yet to show costs a request.
_READ_BYTES = 256 * 2**10
_EVERY_INTERFACE = ("", "0.0.0.0", "::")


@dataclass(frozen=True)
class Options:
    kubeconfig: str | None
    context: str | None
    address: Address
    advertise_address: Address | None
    metrics_address: Address
    cert_dir: Path | None
    shutdown_delay: float


async def serve(settings: Settings, options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    process.prepare(on_stop=stop.set)
    asyncio.sslproto.SSLProtocol.max_size = _READ_BYTES
    certificate, policies = Certificate(), SchedulerDefaults(settings, None)
    files = CertificateFiles(certificate, options.cert_dir) if options.cert_dir else None
    state = ClusterState(settings, policies.current, wall_clock, PRODUCTION)
    metrics = RouterMetrics()
    metrics.certificate_expiry.set_function(certificate.expiry_timestamp)
    binder_metrics = BinderMetrics(metrics.registry)

    def endpoint() -> Endpoint:
        return Endpoint(str(advertised), certificate.fingerprint)

    def follow_schedulers(_: SchedulersChanged) -> None:
        binder.groups.update(state.schedulers.values())
        router.follow_groups()

    def watch_afresh() -> None:
        schedulers.watch_afresh()
        binder.cache.watch_afresh()

    def problem() -> str | None:
        waiting = certificate.problem or state.problem or router.problem
        return "stopping" if stop.is_set() else waiting

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        connection = await enter(connect(options.kubeconfig, options.context))
        client = Client(connection)
        ask_peer = await enter(asking_peers())
        binder = Binder(client, settings, binder_metrics, endpoint, ask_peer, wall_clock, PRODUCTION)
        certificate.on_change = binder.election.look_now
        namespace = settings.leader_elect_namespace or client.namespace
        issuer = files or CertificateSecret(certificate, client, namespace, settings)
        schedulers = SchedulerWatch(state, client)
        router = Router(state, binder.groups, binder.cache, client, metrics, watch_afresh)
        state.changes.subscribe(follow_schedulers, SchedulersChanged)
        parts = schedulers, PolicyWatch(state, policies, schedulers.follow_policy), issuer, binder, router

        evictions = EvictionCheck(binder.groups, binder.cache, router.nodes, client, binder_metrics)
        webhook = Webhook(router, metrics, binder, binder_metrics, evictions)
        probes = metrics_app(metrics.registry, problem)
        reports = await enter(serving(probes, options.metrics_address, "--metrics-address"))
        reviews = await enter(
            serving(webhook.app, options.address, "--address", lambda: certificate.context, _MOST_CONNECTIONS)
        )
        advertised = _advertised(options.advertise_address, reviews)
        urls = {"webhook": f"https://{reviews}/route", "metrics": f"http://{reports}/metrics"}
        log.info("Starting", server=connection.server, **urls)

        runs = (*(each.run for each in parts), process.release_memory)
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(supervised(lambda: run_all(*runs)))
            await stop.wait()
            webhook.stopping = True
            await asyncio.gather(binder.hand_over(), asyncio.sleep(options.shutdown_delay))
            await webhook.finish()
            running.cancel()
    log.info("Stopped")


def _advertised(chosen: Address | None, listening: Address) -> Address:
    """In a pod, the host's name stands for the pod's address."""
    if chosen and (chosen.host in _EVERY_INTERFACE or not chosen.port):
        raise InputError(f"no other replica can reach {chosen}; give --advertise-address a host and a port")
    if chosen or listening.host not in _EVERY_INTERFACE:
        return chosen or listening
    try:
        return Address(str(socket.getaddrinfo(socket.gethostname(), None)[0][4][0]), listening.port)
    except OSError as error:
        raise InputError(f"cannot find this host's address: {error}; give --advertise-address") from None
