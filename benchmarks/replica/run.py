"""How many pods a replica takes on one core, how soon it answers, in how much memory, and how it starts."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from benchmarks.measuring.pods.population import PODS_PER_NODE
from benchmarks.measuring.pods.samples import Samples, take_samples
from benchmarks.measuring.pods.server import Config, Pods, serving
from benchmarks.measuring.report import percentile
from benchmarks.measuring.usage import cpu_seconds, peak_mib
from benchmarks.replica.lives import Lives
from benchmarks.replica.load import on_separate_cores, open_load
from benchmarks.replica.members import GROUP, MEMBERS, add_members, renew_leases
from benchmarks.replica.nodes import Nodes, take_node_sample
from benchmarks.replica.report import STEADY_RATE, TARGET_RATE, Figures, report
from benchmarks.replica.traits import with_traits
from shuffler.errors import InputError, ShufflerError
from shuffler.kube.election import BINDER_LEASE_NAME
from shuffler.kube.resources import LEASES
from shuffler.sandbox.process import free_port
from testbed.cluster import Cluster, open_cluster
from testbed.metrics import binds, leads, reservations
from testbed.programs import control_plane
from testbed.router import Router
from testbed.tasks import background

_FEWEST_NODES = 800  # In a tenth of fewer, the pods that are yet to leave would fill a node.
_WARM_UP = 400  # Pods, which are not measured.
_TAKING_OVER = 1.5  # Seconds in which a new leader reads what the last one has bound.
_POLL = 0.05


async def measure(nodes: int, runs: int, seconds: float, progress: Callable[[str], None]) -> str:
    if nodes < _FEWEST_NODES:
        raise InputError(f"replica also takes a tenth of --nodes, so give {_FEWEST_NODES} or more")
    if len(os.sched_getaffinity(0)) < 2:
        raise ShufflerError("the router needs one core, and its load another")
    full, tenth, start = (Figures(size, defaultdict(list)) for size in (nodes, nodes // 10, nodes * 5 // 8))
    with control_plane() as plane:
        async with open_cluster(plane) as cluster, background() as begin:
            samples = with_traits(await take_samples(cluster.session), GROUP)
            bench = _Bench(cluster, samples, await take_node_sample(cluster, GROUP))
            await add_members(cluster)
            begin(renew_leases(cluster))
            for number in range(runs):
                for figures in (full, tenth, start):
                    async with bench.replica(figures.nodes) as replica:
                        run = await replica.start()
                        if figures is not start:
                            run |= await replica.work(seconds, seed=number)
                    for name, value in run.items():
                        figures.values[name].append(value)
                    shown = ", ".join(f"{name} {value:,.2f}" for name, value in run.items())
                    progress(f"Run {number + 1} of {runs}, {figures.nodes:,} nodes: {shown}")
    return report(full, tenth, start)


@dataclass(frozen=True)
class _Replica:
    router: Router
    pods: Pods
    lives: Lives

    async def start(self) -> dict[str, float]:
        started = time.monotonic()
        await asyncio.to_thread(self.router.start)
        while not await leads(self.router):  # noqa: ASYNC110
            await asyncio.sleep(_POLL)
        return {"start": time.monotonic() - started, "start cpu": cpu_seconds(self.router.process.pid)}

    async def work(self, seconds: float, seed: int) -> dict[str, float]:
        router, lives, pid = self.router, self.lives, self.router.process.pid
        steady, flat_out = round(STEADY_RATE * seconds), round(TARGET_RATE * seconds)
        await asyncio.sleep(_TAKING_OVER)
        async with open_load(router.port, router.ca_file, lives.ask) as load:
            with on_separate_cores(pid):
                async with self._metered(_WARM_UP):
                    await load.at_rate(lives.add(_WARM_UP), STEADY_RATE, seed)
                reads = self.pods.counts.reads
                async with self._metered(steady) as paced:
                    waits = await load.at_rate(lives.add(steady), 2 * STEADY_RATE, seed)
                async with self._metered(flat_out) as run:
                    await load.flat_out(lives.add(flat_out))
        if (counted := await binds(router)) != {"admitted": _WARM_UP + steady + flat_out}:
            raise ShufflerError(f"every bind fits, but the binder counted {dict(counted)}")
        run |= {f"wait {percent}": 1000 * percentile(waits, percent) for percent in (50, 99, 100)}
        run |= {f"steady {name}": value for name, value in paced.items()}
        return run | {"reads": self.pods.counts.reads - reads, "peak": peak_mib(pid)}

    @asynccontextmanager
    async def _metered(self, pods: int) -> AsyncIterator[dict[str, float]]:
        """Until the watch has shown the last bind. The figures are there when the block has ended."""
        pid, figures = self.router.process.pid, dict[str, float]()
        theirs, ours, started = cpu_seconds(pid), time.process_time(), time.monotonic()
        yield figures
        while await reservations(self.router):  # noqa: ASYNC110
            await asyncio.sleep(_POLL)
        figures["rate"] = pods / (time.monotonic() - started)
        figures["cpu"] = 1000 * (cpu_seconds(pid) - theirs) / pods
        figures["load cpu"] = 1000 * (time.process_time() - ours) / pods


@dataclass(frozen=True)
class _Bench:
    cluster: Cluster
    samples: Samples
    node_sample: str

    @asynccontextmanager
    async def replica(self, nodes: int) -> AsyncIterator[_Replica]:
        """The stand-in runs in this process, so an event can follow the answer that causes it."""
        plane, port = self.cluster.plane, free_port()
        tls = str(plane.ca_file), str(plane.key_file)
        config = Config(port, plane.url, *tls, nodes, PODS_PER_NODE * nodes, self.samples)
        kubeconfig = plane.directory / "stand-in.kubeconfig"
        plane.write_kubeconfig(kubeconfig, server=f"https://127.0.0.1:{port}")
        pods, router = Pods(config), Router(plane, [], flags=[f"--kubeconfig={kubeconfig}"])
        routes = [web.get("/api/v1/nodes", Nodes(self.node_sample, nodes, MEMBERS).serve)]
        async with serving(config, pods, routes):
            try:
                yield _Replica(router, pods, Lives(pods, self.samples, nodes, MEMBERS))
            finally:
                router.kill()
        await self.cluster.delete(LEASES.within("default").path(BINDER_LEASE_NAME))
