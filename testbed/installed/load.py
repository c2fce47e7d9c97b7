"""Pods that come and go without a break, and gated ones that wait for as long as the story wants."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from shuffler.api import keys
from shuffler.kube.resources import NODES
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.waiting import GaveUp, until
from testbed.cluster import PODS, Cluster
from testbed.judging import judge
from testbed.judging.record import Record, recording
from testbed.nodes import node_body
from testbed.tasks import background, for_each

SLOTS = 3  # So many pods of the population fill a node.
_CORES = 10
_GANG = "scheduling.x-k8s.io/pod-group"
_GANGS = 8
_TICK = 0.5
_AT_ONCE = 4


class Load:
    """Each pod is deleted `lifetime` seconds after its bind. A name that ends in `!` bypasses the router."""

    def __init__(self, cluster: Cluster, record: Record, lifetime: float) -> None:
        self._cluster, self.record, self._lifetime = cluster, record, lifetime
        self._numbers = itertools.count()
        self._alive: dict[str, str] = {}  # The name that each pod of the population asked for.
        self._gated: list[str] = []
        self._ended: set[str] = set()
        self._releases = 0
        self._arriving = asyncio.Lock()
        self.created: dict[str, str] = {}  # Each pod's scheduler name, as it was stored.
        self.gangs: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """The scheduler names that each gang's pods got."""
        self.population: Mapping[str, int] = {}
        """How many pods to keep, by the name that they ask for."""
        self.gating = ""
        """Gated pods keep arriving for this name: in turn one on its own, and one more of a gang."""

    @property
    def gated(self) -> Counter[str]:
        """The pods that wait at their gate, by scheduler name."""
        return Counter(self.created[name] for name in self._gated)

    async def run(self) -> None:
        for tick in itertools.count():
            due = time.monotonic() - self._lifetime
            over = {life.pod.name for life in self.record.present if life.bound < due}
            await for_each(over - self._ended, self._end, _AT_ONCE)
            async with self._arriving:
                missing = Counter(self.population) - Counter(self._alive.values())
                await for_each(missing.elements(), self._add, _AT_ONCE)
                if self.gating:
                    await self._add_gated(tick)
            await asyncio.sleep(_TICK)

    async def release(self) -> None:
        """Opens every gate. Those gangs are complete, and new ones begin."""

        async def ungate(name: str) -> None:
            await self._cluster.patch(PODS.path(name), {"spec": {"schedulingGates": None}})

        async with self._arriving:
            self._releases += 1
            gated, self._gated = self._gated, []
        await for_each(gated, ungate, _AT_ONCE)

    async def grow_gangs(self) -> None:
        """Gives every gang another pod, and adds as many on their own."""
        async with self._arriving:
            await for_each(range(2 * _GANGS), self._add_gated, _AT_ONCE)

    async def finish(self) -> list[str]:
        """Ends the arrivals, and waits for as long as pods are being bound. Returns the broken promises."""
        self.population, self.gating = {}, ""
        self._lifetime = 0  # So that those which wait soon get their turn.
        await self.release()
        with suppress(GaveUp):
            while left := self._unbound():
                await until(lambda: self._unbound() != left, "another bind")
        return [
            *(f"{count} pods of {name} were never bound" for name, count in left.items()),
            *map(str, judge.breaches(self.record)),
        ]

    def _unbound(self) -> Counter[str]:
        bound = {life.pod.name for life in self.record.bound}
        return Counter(scheduler for name, scheduler in self.created.items() if name not in bound)

    async def _add(self, wanted: str) -> None:
        self._alive[await self._create(wanted, _CORES, {})] = wanted

    async def _add_gated(self, turn: int) -> None:
        gang = f"gang-{self._releases}-{turn // 2 % _GANGS}" if turn % 2 else ""
        gates = [{"name": "example.com/admission"}]
        name = await self._create(self.gating, 0, {_GANG: gang} if gang else {}, schedulingGates=gates)
        self._gated.append(name)
        if gang:
            self.gangs[gang][self.created[name]] += 1

    async def _create(self, wanted: str, cores: int, labels: Mapping[str, str], **spec: object) -> str:
        name = f"pod-{next(self._numbers)}"
        body: Any = pod_body(name, wanted.removesuffix("!"), cores)
        body["metadata"]["labels"] = {**labels, **({keys.ROUTE: "false"} if wanted.endswith("!") else {})}
        body["spec"] |= spec
        self.created[name] = (await self._cluster.post(PODS.path(), body))["spec"]["schedulerName"]
        return name

    async def _end(self, name: str) -> None:
        self._ended.add(name)
        await self._cluster.delete(PODS.path(name))
        self._alive.pop(name, None)


@asynccontextmanager
async def open_load(cluster: Cluster, nodes: int, lifetime: float) -> AsyncIterator[Load]:
    """Also creates the nodes."""
    for number in range(nodes):
        await cluster.create(NODES, node_body(f"node-{number:02}"))
    async with recording(cluster.session) as record, background() as start:
        load = Load(cluster, record, lifetime)
        start(load.run())
        yield load
