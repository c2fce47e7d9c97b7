"""A controller starts on a cluster whose nodes have no owners, in turn with a bare loop that replays it."""

import asyncio
from collections import Counter
from collections.abc import Callable

from benchmarks.api import connect
from benchmarks.bare_loop import time_patches
from benchmarks.cluster import Cluster, StoredNode
from benchmarks.controller import Controller, Usage
from benchmarks.report import Row
from benchmarks.snapshot import NodeSnapshot
from shuffler import keys
from shuffler.errors import ShufflerError
from shuffler.sandbox import ControlPlane
from shuffler.settings import Settings

_SCHEDULERS = [f"scheduler-{index}" for index in range(4)]
_MOST_TIMES_BARE = 1.25
_MOST_MIB = 100


async def measure(plane: ControlPlane, nodes: int, runs: int, progress: Callable[[str], None]) -> list[Row]:
    defaults = Settings()
    ours: list[Usage] = []
    bare: list[float] = []
    async with connect(plane) as session:
        cluster = Cluster(session)
        progress(f"Creating {nodes:,} nodes")
        await cluster.add_schedulers(_SCHEDULERS)
        # Schedulers younger than this would make the first run, and only that, wait for --settle.
        await asyncio.gather(cluster.add_nodes(nodes), asyncio.sleep(defaults.settle + 1))
        snapshot = await NodeSnapshot.take(plane.etcd_url)

        for run in range(1, runs + 1):
            _, writes = await _reset(cluster, snapshot)
            with Controller(plane) as controller:
                await controller.wait_for_writes(nodes)
                ours.append(controller.usage())
            written = {node.name: node.annotations for node in await _verify(cluster, nodes, writes)}

            unowned, writes = await _reset(cluster, snapshot)
            bare.append(await time_patches(plane, unowned, written, defaults.concurrency))
            await _verify(cluster, nodes, writes)
            progress(f"Run {run} of {runs}: shuffler {ours[-1].seconds:.2f} s, bare loop {bare[-1]:.2f} s")

    name = f"Cold start, {nodes:,} nodes, {len(_SCHEDULERS)} schedulers"
    return [
        Row(name, "s", [usage.seconds for usage in ours], bare, _MOST_TIMES_BARE),
        Row(
            "Its CPU time, against the bare loop's duration", "s", [usage.cpu_seconds for usage in ours], bare
        ),
        Row("Its peak resident memory", "MiB", [usage.peak_mib for usage in ours], at_most=_MOST_MIB),
    ]


async def _reset(cluster: Cluster, snapshot: NodeSnapshot) -> tuple[list[StoredNode], int]:
    """Returns the nodes, all without an owner, and the count of writes so far."""
    await snapshot.restore()
    await cluster.forget_leader()
    nodes = await cluster.nodes()
    if owned := sum(keys.OWNER in node.annotations for node in nodes):
        raise ShufflerError(f"{owned} nodes still have an owner after the reset")
    return nodes, await cluster.node_writes()


async def _verify(cluster: Cluster, count: int, earlier_writes: int) -> list[StoredNode]:
    """Every node has gained an owner, so with as many writes as nodes, each was written once."""
    nodes = await cluster.nodes()
    sizes = Counter(node.annotations.get(keys.OWNER) for node in nodes)
    shares = [sizes[name] for name in _SCHEDULERS]
    if sum(shares) != count or max(shares) - min(shares) > 1:
        raise ShufflerError(f"{count} nodes are not shared fairly: {dict(sizes)}")
    if (writes := await cluster.node_writes() - earlier_writes) != count:
        raise ShufflerError(f"the API server counted {writes} writes to {count} nodes")
    return nodes
