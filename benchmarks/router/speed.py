"""The router alone, on one core: how many reviews it answers, how soon, and in how much memory."""

import asyncio
import itertools
import os
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime
from statistics import mean, median, quantiles
from typing import Any

from yarl import URL

from benchmarks.measuring.controller import start_controller
from benchmarks.measuring.pods.samples import take_samples
from benchmarks.measuring.report import spread, verdict, verdicts
from benchmarks.measuring.usage import cpu_seconds, peak_mib
from benchmarks.measuring.webhook_load import CONNECTIONS, Load, on_separate_cores, open_load
from benchmarks.router.reviews import Review, check, node_labels, reviews
from shuffler.admin.group_config import member_name
from shuffler.api import keys
from shuffler.errors import InputError, ShufflerError
from shuffler.kube.pods import POD_SUMMARIES
from shuffler.kube.resources import LEASES, NODES, SCHEDULERS
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.waiting import enter_together
from testbed.cluster import Cluster, open_cluster
from testbed.metrics import scrape
from testbed.programs import GROUP, control_plane
from testbed.router import Router
from testbed.tasks import background

_MEMBERS = [member_name(GROUP, number) for number in range(1, 65)]
_LEASES = LEASES.within("kube-system")
_RENEWAL = 2.0  # As kube-scheduler's.
_RATE = 1000


async def measure(nodes: int, runs: int, seconds: float, progress: Callable[[str], None]) -> str:
    if nodes < len(_MEMBERS):
        raise InputError(f"the router's {len(_MEMBERS)} members need as many --nodes, not {nodes}")
    if len(os.sched_getaffinity(0)) < 2:
        raise ShufflerError("the router needs one core, and its load another")
    with control_plane() as plane, ExitStack() as stack:
        async with open_cluster(plane) as cluster:
            progress(f"Creating {nodes:,} nodes")
            await cluster.add_nodes(nodes, node_labels)
            sent = reviews(await take_samples(cluster.session))
            await _add_members(cluster)
            await _add_victim(cluster)
            async with _repeating(_RENEWAL / len(_MEMBERS), lambda turn: _renew(cluster, turn)):
                with ExitStack() as until_assigned:
                    await start_controller(plane, until_assigned, nodes)
                (router,) = await enter_together(stack, Router(plane, [GROUP]))
                figures = await _runs(cluster, router, sent, runs, seconds, progress)
                peak = peak_mib(router.process.pid)
    return (
        f"- The router with {nodes:,} nodes and {len(_MEMBERS)} members. Reviews of "
        f"{mean(len(each.body) for each in sent) / 1024:.1f} KiB on {CONNECTIONS} connections, "
        f"for {seconds:g} s at a time.\n\n{_report(figures, peak)}"
    )


async def _runs(
    cluster: Cluster,
    router: Router,
    sent: Sequence[Review],
    runs: int,
    seconds: float,
    progress: Callable[[str], None],
) -> Mapping[str, list[float]]:
    figures = defaultdict(list)
    pid = router.process.pid
    for number in range(runs):
        counted = await _routed(router)
        async with open_load(URL(router.url), router.ca_file, sent) as load:
            with on_separate_cores(pid):
                run = await _flat_out(load, pid, seconds)
                run |= _percentiles("steady", await load.at_rate(_RATE, seconds, number))
                async with _repeating(1, lambda turn: _move_node(cluster, turn)):
                    run |= _percentiles("moving", await load.at_rate(_RATE, seconds, number))
        if idle := set(_MEMBERS) - check(load.answered, _MEMBERS):
            raise ShufflerError(f"{len(idle)} members got no pod, such as {min(idle)}")
        expected = Counter(review.rule for review, _ in load.answered)
        if (counted := await _routed(router) - counted) != expected:
            raise ShufflerError(f"the router counted {dict(counted)}, and was sent {dict(expected)}")
        progress(f"Run {number + 1} of {runs}: {run['rate']:,.0f} a second, 99% in {run['steady 99']:.1f} ms")
        for name, value in run.items():
            figures[name].append(value)
    return figures


async def _flat_out(load: Load, pid: int, seconds: float) -> dict[str, float]:
    theirs, ours, started = cpu_seconds(pid), time.process_time(), time.monotonic()
    await load.flat_out(seconds)
    took, count = time.monotonic() - started, len(load.answered)
    return {
        "rate": count / took,
        "cpu": 1000 * (cpu_seconds(pid) - theirs) / count,
        "load": 100 * (time.process_time() - ours) / took,
    }


def _percentiles(name: str, waits: Sequence[float]) -> dict[str, float]:
    cuts = quantiles(waits, n=100)
    return {f"{name} 50": 1000 * cuts[49], f"{name} 99": 1000 * cuts[98], f"{name} 100": 1000 * max(waits)}


def _report(figures: Mapping[str, list[float]], peak: float) -> str:
    def ms(name: str, digits: int = 1) -> str:
        return spread(figures[name], " ms", digits)

    rate = figures["rate"]
    return verdicts(
        [
            verdict("Reviews a second", spread(rate), "at least 2,000", median(rate) >= 2000),
            verdict("The router's CPU for each", ms("cpu", 3)),
            verdict("The load's share of the other core", spread(figures["load"], "%")),
            verdict(f"At {_RATE:,} a second: the median", ms("steady 50")),
            verdict(
                "The 99th percentile", ms("steady 99"), "at most 10 ms", median(figures["steady 99"]) <= 10
            ),
            verdict("The slowest", ms("steady 100")),
            verdict("The 99th percentile, while a node changes owner each second", ms("moving 99")),
            verdict("The slowest then", ms("moving 100")),
            verdict("Peak resident memory", f"{peak:.1f} MiB", "at most 80 MiB", peak <= 80),
        ]
    )


async def _add_members(cluster: Cluster) -> None:
    for name in _MEMBERS:
        await cluster.create(_LEASES, {"metadata": {"name": name}, "spec": _lease(name)})
        spec = {"group": GROUP, "lease": {"namespace": _LEASES.namespace, "name": name}, "labelNodes": True}
        await cluster.create(SCHEDULERS, {"metadata": {"name": name}, "spec": spec})


async def _add_victim(cluster: Cluster) -> None:
    """So that the router works out the room for each pod of high priority."""
    pod: Any = pod_body("victim", GROUP, "100m")
    pod["spec"]["nodeName"] = "node-000000"
    await cluster.create(POD_SUMMARIES.within("default"), pod)


def _lease(holder: str) -> dict[str, object]:
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed}


async def _renew(cluster: Cluster, turn: int) -> None:
    name = _MEMBERS[turn % len(_MEMBERS)]
    await cluster.patch(_LEASES.path(name), {"spec": _lease(name)})


async def _move_node(cluster: Cluster, turn: int) -> None:
    owner = _MEMBERS[turn % 2]
    metadata = {"annotations": {keys.OWNER: owner}, "labels": {keys.LABEL: owner}}
    await cluster.patch(NODES.path("node-000000"), {"metadata": metadata})


async def _routed(router: Router) -> Counter[str]:
    by_rule: Counter[str] = Counter()
    for labels, count in await scrape(router, "shuffler_routed_pods_total"):
        by_rule[labels["rule"].replace("preemptor", "turn")] += count
    return by_rule


@asynccontextmanager
async def _repeating(period: float, action: Callable[[int], Awaitable[None]]) -> AsyncIterator[None]:
    async def repeat() -> None:
        started = time.monotonic()
        for turn in itertools.count():
            await asyncio.sleep(started + turn * period - time.monotonic())
            await action(turn)

    async with background() as start:
        start(repeat())
        yield
