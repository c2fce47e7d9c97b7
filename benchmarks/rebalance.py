"""A scheduler leaves or joins a fair cluster. The bare loop then moves the same nodes back."""

import time
from collections import Counter

from benchmarks.bare_loop import time_patches
from benchmarks.bench import Bench
from benchmarks.cluster import StoredNode
from benchmarks.controller import Controller
from benchmarks.report import Row
from shuffler.api import keys
from shuffler.kube.resources import SCHEDULERS
from shuffler.settings import Settings


async def measure(bench: Bench) -> list[Row]:
    return [
        await _measure(bench, "A scheduler deleted", bench.schedulers[1:]),
        await _measure(bench, "A fifth added, with no rate limit", [*bench.schedulers, "newcomer"]),
    ]


async def _measure(bench: Bench, title: str, after: list[str]) -> Row:
    ours, bare, before = [], [], await bench.cluster.nodes()
    sizes = Counter(node.annotations[keys.OWNER] for node in before)
    fewest = sum(size for name, size in sizes.items() if name not in after) or bench.nodes // len(after)
    for _ in range(bench.runs):
        writes = await bench.cluster.node_writes()
        with Controller(bench.plane, "--max-moves-per-second=unlimited") as controller:
            await controller.wait_until_at_rest()
            started = time.monotonic()
            await change_schedulers(bench, bench.schedulers, after)
            await controller.wait_for_writes(fewest)
            ours.append(time.monotonic() - started - Settings().settle)
        await bench.verify(after, writes, fewest)
        await change_schedulers(bench, after, bench.schedulers)
        bare.append(await move_back(bench, before))
    return Row(f"{title}: {fewest:,} moves, after `--settle`", "s", ours, bare, 1.2)


async def change_schedulers(bench: Bench, old: list[str], new: list[str]) -> None:
    await bench.cluster.add_schedulers([name for name in new if name not in old])
    for name in set(old) - set(new):
        await bench.cluster.delete(SCHEDULERS.path(name))


async def move_back(bench: Bench, before: list[StoredNode]) -> float:
    annotations = {node.name: node.annotations for node in before}
    moved = [node for node in await bench.cluster.nodes() if node.annotations != annotations[node.name]]
    return await time_patches(bench.plane, moved, annotations, bench.bare_concurrency)
