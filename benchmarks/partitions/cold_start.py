"""A controller starts on a cluster whose nodes have no owners, in turn with a bare loop that replays it."""

from collections.abc import Mapping

from benchmarks.measuring.bench import Bench, Benches
from benchmarks.measuring.controller import Controller
from benchmarks.measuring.report import Row, cost_rows
from benchmarks.measuring.usage import Cost, Meter
from benchmarks.partitions.bare_loop import time_patches
from shuffler.api import keys

_CONCURRENCIES = (4, 8, 16, 32, 64)
_TRIAL_PATCHES = 1000


async def measure(benches: Benches, most_mib: int) -> list[Row]:
    """Leaves `benches.bare_concurrency` at the best that it has found."""
    ours: list[Cost] = []
    bare: list[Cost] = []
    peaks, requests = [], []
    for run in range(1, benches.runs + 1):
        async with benches.unowned() as bench:
            with Controller(bench.plane) as controller:
                meter = Meter(controller.pid, bench.plane.apiserver_pid, controller.started)
                await controller.wait_for_writes(bench.nodes)
                ours.append(meter.read())
                peaks.append(controller.usage().peak_mib)
                requests.append(await controller.total("rest_client_requests_total") / bench.nodes)
            written = {
                node.name: node.annotations for node in await bench.verify(bench.schedulers, bench.nodes)
            }
            await benches.keep_as_fair(bench)
            if run == 1:
                benches.bare_concurrency = await _best_concurrency(bench, written)
        async with benches.unowned() as bench:
            nodes = await bench.cluster.nodes()
            bare.append(await time_patches(bench.plane, nodes, written, benches.bare_concurrency))
        benches.progress(f"Run {run} of {benches.runs}: shuffler {ours[-1]}, bare loop {bare[-1]}")

    name = f"Cold start, {benches.nodes:,} nodes, {len(benches.schedulers)} schedulers"
    cpu, duration = [cost.client_cpu for cost in ours], [cost.seconds for cost in bare]
    return [
        *cost_rows(f"{name} (bare loop: {benches.bare_concurrency} at a time)", ours, bare, 1.25),
        Row("Its CPU time, against the bare loop's duration", "s", cpu, duration, 0.4),
        Row("Its peak resident memory", "MiB", peaks, at_most=most_mib),
        Row("Its API requests of all kinds, per node", "requests", requests),
    ]


async def _best_concurrency(bench: Bench, written: Mapping[str, Mapping[str, str]]) -> int:
    """Each is tried twice, in opposite orders, on the same nodes."""
    seconds = dict.fromkeys(_CONCURRENCIES, 0.0)
    for trial, concurrency in enumerate([*_CONCURRENCIES, *reversed(_CONCURRENCIES)]):
        nodes = await bench.cluster.nodes(_TRIAL_PATCHES)
        changed = {n.name: {**written[n.name], keys.OWNER: f"trial-{trial}"} for n in nodes}
        seconds[concurrency] += (await time_patches(bench.plane, nodes, changed, concurrency)).seconds
    return min(seconds, key=seconds.__getitem__)
