"""How long a new node waits for its owner, in turn with a bare patch's round trip under the same load."""

import asyncio
import random
import time
import uuid
from statistics import median

from benchmarks.measuring.bench import Bench, Benches
from benchmarks.measuring.controller import Controller
from benchmarks.measuring.report import Row
from benchmarks.partitions.status_updates import RATE, send_updates
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES
from testbed.api import METADATA
from testbed.nodes import node_body

_SAMPLES = 40
_PAUSE = 0.02
_UNTIL_BATCHED = 0.15, 0.25  # Since the last sample, the controller has begun to read in batches again.


async def measure(benches: Benches) -> list[Row]:
    idle, batched, busy = [], [], []
    for _ in range(benches.runs):
        async with benches.fair() as bench:
            with Controller(bench.plane) as controller:
                await controller.wait_until_at_rest()
                idle.append(await _medians(bench))
                batched.append(await _medians_among_status_updates(bench))
                written = await controller.writes()
                await bench.cluster.add_schedulers(["newcomer"])
                await controller.wait_for_writes(written + 1)
                busy.append(await _medians(bench))
                if not await controller.total("shuffler_imbalance_nodes"):
                    raise ShufflerError("the rebalance ended before the samples did; use more nodes")
    return [
        Row(title, "ms", [ours for ours, _ in runs], [bare for _, bare in runs], at_most)
        for title, runs, at_most in (
            ("A new node gets its owner", idle, 2),
            ("The same during a throttled rebalance", busy, 2),
            (f"The same among {RATE} status updates a second, which are read in batches", batched, None),
        )
    ]


async def _medians_among_status_updates(bench: Bench) -> tuple[float, float]:
    updates = asyncio.create_task(send_updates(bench, [node.name for node in await bench.cluster.nodes()]))
    samples = []
    while not updates.done():
        await asyncio.sleep(random.uniform(*_UNTIL_BATCHED))
        samples.append(await _sample(bench))
    await updates
    return _medians_of(samples)


async def _medians(bench: Bench) -> tuple[float, float]:
    return _medians_of([await _sample(bench) for _ in range(_SAMPLES)])


def _medians_of(samples: list[tuple[float, float]]) -> tuple[float, float]:
    return 1000 * median(ours for ours, _ in samples), 1000 * median(bare for _, bare in samples)


async def _sample(bench: Bench) -> tuple[float, float]:
    """From the node's appearing on a watch until its owner does."""
    cluster, name = bench.cluster, f"new-{uuid.uuid4().hex[:8]}"
    query = {"watch": "true", "resourceVersion": "0", "fieldSelector": f"metadata.name={name}"}
    async with (
        asyncio.timeout(60),
        cluster.session.get(NODES.path(), params=query, headers={"Accept": METADATA}) as watch,
    ):
        await asyncio.sleep(_PAUSE)
        creating = asyncio.create_task(cluster.create(NODES, node_body(name, full_size=True)))
        await watch.content.readline()
        appeared = time.monotonic()
        if keys.OWNER.encode() not in await watch.content.readline():
            raise ShufflerError(f"{name} changed without getting an owner")
        ours = time.monotonic() - appeared
        await creating
        await asyncio.sleep(_PAUSE)
        started = time.monotonic()
        await cluster.patch(NODES.path(name), {"metadata": {"annotations": {keys.LAST_MOVE: "bare"}}})
        bare = time.monotonic() - started
    await cluster.delete(NODES.path(name))
    return ours, bare
