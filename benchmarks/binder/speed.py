"""The binder on one core, in a large cluster: how many binds it judges, how soon, and in how much memory."""

import asyncio
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from statistics import median, quantiles

import msgspec
from yarl import URL

from benchmarks.measuring.pods import population
from benchmarks.measuring.pods.population import PODS_PER_NODE, Replica
from benchmarks.measuring.pods.samples import Samples, take_samples
from benchmarks.measuring.pods.stand_in import StandIn, standing_in
from benchmarks.measuring.report import spread, verdict, verdicts
from benchmarks.measuring.usage import cpu_seconds, peak_mib, until_idle
from benchmarks.measuring.webhook_load import CONNECTIONS, Load, on_separate_cores, open_load
from benchmarks.router.reviews import Review, admission_review, node_labels
from shuffler.errors import ShufflerError
from shuffler.sandbox.waiting import enter_together
from testbed.cluster import open_cluster
from testbed.metrics import binds, reservations
from testbed.programs import control_plane
from testbed.router import Router

_RATE = 1000
_STORED_AFTER = 0.005  # At most so long after its answer, a bind enters the watch.


async def measure(nodes: int, runs: int, progress: Callable[[str], None]) -> str:
    pods, figures = PODS_PER_NODE * nodes, defaultdict(list)
    with control_plane() as plane, ExitStack() as stack:
        async with open_cluster(plane) as cluster:
            progress(f"Creating {nodes:,} nodes")
            await cluster.add_nodes(nodes, node_labels)
            samples = await take_samples(cluster.session)
        async with standing_in(plane, samples, nodes, pods) as stand_in:
            (router,) = await enter_together(
                stack, Router(plane, [], flags=[f"--kubeconfig={stand_in.kubeconfig}"])
            )
            ready = cpu_seconds(router.process.pid)
            bench = _Bench(router, stand_in, samples, nodes)
            for number in range(runs):
                run = await bench.flat_out() | await bench.steady(number)
                progress(
                    f"Run {number + 1} of {runs}: {run['rate']:,.0f} a second, 99% in {run['99']:.1f} ms"
                )
                for name, value in run.items():
                    figures[name].append(value)
            peak = peak_mib(router.process.pid)
    return (
        f"- {nodes:,} nodes on a real API server. **The {pods:,} pods are not on it:** another process "
        f"stands in for their list and watch. Each load binds {nodes:,} more, on {CONNECTIONS} "
        f"connections.\n\n{_report(figures, ready, peak)}"
    )


@dataclass
class _Bench:
    router: Router
    stand_in: StandIn
    samples: Samples
    size: int
    batches: int = 0

    async def flat_out(self) -> dict[str, float]:
        """Until the watch has shown the last bind."""
        pid = self.router.process.pid
        async with self._batch() as load:
            used, started = cpu_seconds(pid), time.monotonic()
            await load.at_once(self.size)
            while await reservations(self.router):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            took, used = time.monotonic() - started, cpu_seconds(pid) - used
        return {"rate": self.size / took, "cpu": 1000 * used / self.size}

    async def steady(self, seed: int) -> dict[str, float]:
        async with self._batch() as load:
            cuts = quantiles(waits := await load.at_rate(_RATE, self.size / _RATE, seed), n=100)
        return {"50": 1000 * cuts[49], "99": 1000 * cuts[98], "100": 1000 * max(waits)}

    @asynccontextmanager
    async def _batch(self) -> AsyncIterator[Load]:
        """Every pod fits, so every bind must be judged by the leader, and admitted."""
        self.batches += 1
        await self.stand_in.queue(self.size, self.batches)
        reviews = [self._review(each) for each in population.queued(self.size, self.batches)]
        await until_idle(self.router.process.pid)
        before, url = await binds(self.router), URL(self.router.url).with_path("/bind")
        async with open_load(url, self.router.ca_file, reviews) as load, asyncio.TaskGroup() as tasks:
            with on_separate_cores(self.router.process.pid):
                tasks.create_task(self._store(load))
                yield load
        if (counted := await binds(self.router) - before) != {"admitted": self.size}:
            raise ShufflerError(f"of {self.size} binds that fit, the binder counted {dict(counted)}")

    async def _store(self, load: Load) -> None:
        stored = 0
        while stored < self.size:
            await asyncio.sleep(_STORED_AFTER)
            answered = [review.workload for review, _ in load.answered[stored:]]
            await self.stand_in.bind(answered)
            stored += len(answered)

    def _review(self, replica: Replica) -> Review:
        pod, uid = msgspec.json.decode(replica.json(self.samples)), str(uuid.uuid4())
        binding = {
            "kind": "Binding",
            "apiVersion": "v1",
            "metadata": {key: pod["metadata"][key] for key in ("name", "namespace", "uid")},
            "target": {"kind": "Node", "name": f"node-{replica.node:06}"},
        }
        account = f"kube-scheduler-{pod['spec']['schedulerName']}"
        body = msgspec.json.encode(admission_review(uid, binding, account))
        return Review(uid, "admitted", replica.node, body)


def _report(figures: Mapping[str, list[float]], ready: float, peak: float) -> str:
    rate, slow = figures["rate"], figures["99"]
    return verdicts(
        [
            verdict("Binds a second", spread(rate), "at least 2,000", median(rate) >= 2000),
            verdict("CPU for each, with its watch event", spread(figures["cpu"], " ms", 3)),
            verdict(f"At {_RATE:,} a second: the median", spread(figures["50"], " ms", 1)),
            verdict("The 99th percentile", spread(slow, " ms", 1), "at most 10 ms", median(slow) <= 10),
            verdict("The slowest", spread(figures["100"], " ms", 1)),
            verdict("CPU until it is ready", f"{ready:.1f} s"),
            verdict("Peak resident memory", f"{peak:.1f} MiB", "at most 200 MiB", peak <= 200),
        ]
    )
