"""One filled cluster, which several scenarios use in turn."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from benchmarks.api import connect
from benchmarks.cluster import Cluster, StoredNode
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.sandbox import ControlPlane
from shuffler.settings import Settings


@dataclass
class Bench:
    plane: ControlPlane
    cluster: Cluster
    nodes: int
    schedulers: list[str]
    runs: int
    progress: Callable[[str], None]
    bare_concurrency: int = Settings().concurrency

    async def verify(self, schedulers: list[str], earlier_writes: int, writes: int) -> list[StoredNode]:
        """The partitions must be fair, after exactly that many more writes by the API server's own count."""
        nodes = await self.cluster.nodes()
        sizes = Counter(node.annotations.get(keys.OWNER) for node in nodes)
        shares = [sizes[name] for name in schedulers]
        if sum(shares) != self.nodes or max(shares) - min(shares) > 1:
            raise ShufflerError(f"{self.nodes} nodes are not shared fairly: {dict(sizes)}")
        if (counted := await self.cluster.node_writes() - earlier_writes) != writes:
            raise ShufflerError(f"the API server counted {counted} writes to nodes, not {writes}")
        return nodes


@asynccontextmanager
async def filled(
    plane: ControlPlane, nodes: int, schedulers: int, runs: int, progress: Callable[[str], None]
) -> AsyncIterator[Bench]:
    async with connect(plane) as session:
        names = [f"scheduler-{index}" for index in range(schedulers)]
        cluster = Cluster(session)
        progress(f"Creating {nodes:,} nodes")
        await cluster.add_schedulers(names)
        # Schedulers younger than this would make the first run, and only that, wait for --settle.
        await asyncio.gather(cluster.add_nodes(nodes), asyncio.sleep(Settings().settle + 1))
        yield Bench(plane, cluster, nodes, names, runs, progress)
