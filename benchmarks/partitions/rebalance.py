"""A scheduler leaves or joins a fair cluster, in turn with a bare loop that makes the same moves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.measuring.bench import Benches
from benchmarks.measuring.controller import Controller
from benchmarks.measuring.report import Row, cost_rows
from benchmarks.measuring.usage import Meter, until_idle
from benchmarks.partitions.bare_loop import time_patches
from shuffler.api import keys
from shuffler.settings import Settings


async def measure(benches: Benches) -> list[Row]:
    return [
        *await _measure(benches, "A scheduler deleted", benches.schedulers[1:]),
        *await _measure(benches, "A fifth added, with no rate limit", [*benches.schedulers, "newcomer"]),
    ]


async def _measure(benches: Benches, title: str, after: Sequence[str]) -> list[Row]:
    ours, bare, fewest = [], [], 0
    for _ in range(benches.runs):
        async with benches.fair() as bench:
            sizes = Counter(node.annotations[keys.OWNER] for node in await bench.cluster.nodes())
            fewest = sum(n for name, n in sizes.items() if name not in after) or bench.nodes // len(after)
            with Controller(bench.plane, "--max-moves-per-second=unlimited") as controller:
                await controller.wait_until_at_rest()
                await until_idle(bench.plane.apiserver_pid)
                meter = Meter(controller.pid, bench.plane.apiserver_pid)
                await bench.change_schedulers(after)
                await controller.wait_for_writes(fewest)
                cost = meter.read()
            ours.append(replace(cost, seconds=cost.seconds - Settings().settle))
            written = {node.name: node.annotations for node in await bench.verify(after, fewest)}
        async with benches.fair() as bench:
            moving = [node for node in await bench.cluster.nodes() if node.annotations != written[node.name]]
            bare.append(await time_patches(bench.plane, moving, written, benches.bare_concurrency))
        benches.progress(f"{title}: shuffler {ours[-1]}, bare loop {bare[-1]}")
    return cost_rows(f"{title}: {fewest:,} moves, after `--settle`", ours, bare, 1.2)
