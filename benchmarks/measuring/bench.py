"""Control planes that all hold the same nodes, so that no run inherits the heap or the history of another."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from benchmarks.measuring.controller import Controller, longest_stall
from benchmarks.measuring.snapshot import NodeSnapshot
from benchmarks.measuring.usage import until_idle
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.resources import SCHEDULERS
from shuffler.settings import Settings
from testbed.cluster import Cluster, StoredNode, open_cluster
from testbed.control_plane import ControlPlane
from testbed.programs import control_plane


@dataclass(frozen=True)
class Bench:
    """One of the control planes."""

    cluster: Cluster
    nodes: int
    schedulers: Sequence[str]

    @property
    def plane(self) -> ControlPlane:
        return self.cluster.plane

    async def change_schedulers(self, wanted: Sequence[str]) -> None:
        await self.cluster.add_schedulers([name for name in wanted if name not in self.schedulers])
        for name in set(self.schedulers) - set(wanted):
            await self.cluster.delete(SCHEDULERS.path(name))

    async def verify(self, schedulers: Sequence[str], writes: int) -> list[StoredNode]:
        """The partitions must be fair, after exactly that many writes by the API server's own count."""
        nodes = await self.cluster.nodes()
        sizes = Counter(node.annotations.get(keys.OWNER) for node in nodes)
        shares = [sizes[name] for name in schedulers]
        if sum(shares) != self.nodes or max(shares) - min(shares) > 1:
            raise ShufflerError(f"{self.nodes} nodes are not shared fairly: {dict(sizes)}")
        if (counted := await self.cluster.node_writes()) != writes:
            raise ShufflerError(f"the API server counted {counted} writes to nodes, not {writes}")
        return nodes


@dataclass
class Benches:
    """The nodes are created once, and from then on copied from one etcd to the next."""

    nodes: int
    schedulers: Sequence[str]
    runs: int
    progress: Callable[[str], None]
    bare_concurrency: int = Settings().concurrency
    longest_stall: float = 0.0  # Of any controller so far, in seconds.
    _unowned: NodeSnapshot | None = field(default=None, init=False)
    _fair: NodeSnapshot | None = field(default=None, init=False)

    @asynccontextmanager
    async def unowned(self) -> AsyncIterator[Bench]:
        """No node has an owner yet."""
        if self._unowned is None:
            self.progress(f"Creating {self.nodes:,} nodes")
            async with self._fresh(None) as bench:
                await bench.cluster.add_nodes(self.nodes)
                self._unowned = await NodeSnapshot.take(bench.plane.etcd_url)
        async with self._fresh(self._unowned) as bench:
            yield bench

    @asynccontextmanager
    async def fair(self) -> AsyncIterator[Bench]:
        """As a cold start has left the nodes."""
        if self._fair is None:
            async with self.unowned() as bench:
                with Controller(bench.plane) as controller:
                    await controller.wait_for_writes(self.nodes)
                await self.keep_as_fair(bench)
        async with self._fresh(self._fair) as bench:
            yield bench

    async def keep_as_fair(self, bench: Bench) -> None:
        self._fair = self._fair or await NodeSnapshot.take(bench.plane.etcd_url)

    @asynccontextmanager
    async def _fresh(self, snapshot: NodeSnapshot | None) -> AsyncIterator[Bench]:
        with control_plane() as plane:
            async with open_cluster(plane) as cluster:
                await cluster.add_schedulers(self.schedulers)
                # A controller would wait for --settle if the Schedulers were any younger.
                settled = asyncio.create_task(asyncio.sleep(Settings().settle + 1))
                if snapshot:
                    await snapshot.restore(plane.etcd_url)
                    if (found := len(await cluster.nodes())) != self.nodes:
                        raise ShufflerError(f"the API server has {found} of the {self.nodes} nodes")
                await asyncio.gather(settled, until_idle(plane.apiserver_pid))
                yield Bench(cluster, self.nodes, self.schedulers)
            self.longest_stall = max(self.longest_stall, longest_stall(plane))
