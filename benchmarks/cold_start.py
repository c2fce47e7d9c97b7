"""A controller starts on a cluster whose nodes have no owners, in turn with a bare loop that replays it."""

from collections.abc import Mapping

from benchmarks.bare_loop import time_patches
from benchmarks.bench import Bench
from benchmarks.cluster import StoredNode
from benchmarks.controller import Controller, Usage
from benchmarks.report import Row
from benchmarks.snapshot import NodeSnapshot
from shuffler.api import keys
from shuffler.errors import ShufflerError

_CONCURRENCIES = (4, 8, 16, 32, 64)
_TRIAL_PATCHES = 1000


async def measure(bench: Bench, most_mib: int, most_cpu: float | None) -> list[Row]:
    """Leaves the partitions fair, and `bench.bare_concurrency` at the best that it has found."""
    ours: list[Usage] = []
    bare: list[float] = []
    snapshot, requests = await NodeSnapshot.take(bench.plane.etcd_url), []
    for run in range(1, bench.runs + 1):
        if run > 1:
            await _reset(bench, snapshot)
        writes = await bench.cluster.node_writes()
        with Controller(bench.plane) as controller:
            await controller.wait_for_writes(bench.nodes)
            ours.append(controller.usage())
            requests.append(await controller.total("rest_client_requests_total") / bench.nodes)
        written = {
            node.name: node.annotations for node in await bench.verify(bench.schedulers, writes, bench.nodes)
        }
        if run == 1:
            bench.bare_concurrency = await _best_concurrency(bench, written)

        unowned = await _reset(bench, snapshot)
        bare.append(await time_patches(bench.plane, unowned, written, bench.bare_concurrency))
        bench.progress(
            f"Run {run} of {bench.runs}: shuffler {ours[-1].seconds:.2f} s, bare loop {bare[-1]:.2f} s"
        )

    name = f"Cold start, {bench.nodes:,} nodes, {len(bench.schedulers)} schedulers"
    cpu = [usage.cpu_seconds for usage in ours]
    return [
        Row(
            f"{name} (bare loop: {bench.bare_concurrency} at a time)",
            "s",
            [u.seconds for u in ours],
            bare,
            1.15,
        ),
        Row("Its CPU time, against the bare loop's duration", "s", cpu, bare, most_cpu),
        Row("Its peak resident memory", "MiB", [usage.peak_mib for usage in ours], at_most=most_mib),
        Row("Its API requests of all kinds, per node", "requests", requests),
    ]


async def _best_concurrency(bench: Bench, written: Mapping[str, Mapping[str, str]]) -> int:
    """Each is tried twice, in opposite orders, on the same nodes."""
    seconds = dict.fromkeys(_CONCURRENCIES, 0.0)
    for trial, concurrency in enumerate([*_CONCURRENCIES, *reversed(_CONCURRENCIES)]):
        nodes = await bench.cluster.nodes(_TRIAL_PATCHES)
        changed = {n.name: {**written[n.name], keys.OWNER: f"trial-{trial}"} for n in nodes}
        seconds[concurrency] += await time_patches(bench.plane, nodes, changed, concurrency)
    return min(seconds, key=seconds.__getitem__)


async def _reset(bench: Bench, snapshot: NodeSnapshot) -> list[StoredNode]:
    await snapshot.restore()
    await bench.cluster.forget_leader()
    nodes = await bench.cluster.nodes()
    if owned := sum(keys.OWNER in node.annotations for node in nodes):
        raise ShufflerError(f"{owned} nodes still have an owner after the reset")
    return nodes
