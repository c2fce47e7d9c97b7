"""A pod preempts, and its victims leave one by one while another scheduler has small pods to place."""

import time
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from typing import Any

from shuffler.admission.wire.nodes import BINDER_NODES
from shuffler.kube.client import Client
from shuffler.kube.http import connect as connect_client
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.waiting import enter_together, until
from testbed import programs
from testbed.cluster import PODS, Cluster, open_cluster
from testbed.control_plane import ControlPlane
from testbed.judging.judge import overcommitted
from testbed.judging.record import NEVER, Life, Record, recording
from testbed.races.racers import add_nodes, racer
from testbed.router import Router
from testbed.workload import watched

_HELD, _SPARE = "held", "spare"
_VICTIMS, _VICTIM_CORES = [f"victim-{number}" for number in range(4)], 4
# The held node is the fuller until the last victim has left, so the small pods prefer it.
_CORES = {_HELD: len(_VICTIMS) * _VICTIM_CORES, _SPARE: 31}
_ON_HELD = {"nodeSelector": {"kubernetes.io/hostname": _HELD}}
_URGENT = "system-cluster-critical"  # Every cluster has this class.


@dataclass(frozen=True)
class Outcome:
    evicted: set[str]  # Beside the victims.
    waits: list[float]  # Of the small pods that fit the spare node.
    overcommitted: set[str]


async def preempt(plane: ControlPlane, *, binder: bool = True) -> Outcome:
    """Needs a cluster with no nodes or pods. It fails unless the binder's taint comes and goes."""
    async with AsyncExitStack() as stack:
        running, enter = stack.enter_context(ExitStack()), stack.enter_async_context
        cluster = await enter(open_cluster(plane))
        await add_nodes(cluster, _CORES)
        await programs.start_kube_schedulers(plane, running, [racer("urgent"), racer("small")])
        if binder:
            await enter_together(running, Router(plane, []))
        nodes = await enter(watched(Client(await enter(connect_client(str(plane.kubeconfig)))), BINDER_NODES))
        story = _Story(cluster, await enter(recording(cluster.session, "default")))

        await story.evict_victims()
        waits = []
        for victim in _VICTIMS[:-1]:
            await story.let_go(victim)
            waits.append(await story.place(f"after-{victim}"))
            await story.create(f"in-place-of-{victim}", "small", 1, **_ON_HELD)
        await until(lambda: not binder or nodes.objects[_HELD].held, "the taint")
        await story.let_go(_VICTIMS[-1])
        await until(
            lambda: story.pods["preemptor"].node or story.evicted() - set(_VICTIMS),
            "the preemptor's next move",
        )
        await until(lambda: not nodes.objects[_HELD].held, "the taint to go")
        return Outcome(story.evicted() - set(_VICTIMS), waits, overcommitted(story.record))


@dataclass(frozen=True)
class _Story:
    cluster: Cluster
    record: Record

    @property
    def pods(self) -> dict[str, Life]:
        return {life.pod.name: life for life in self.record.lives.values()}

    async def create(self, name: str, scheduler: str, cores: int, **spec: object) -> None:
        """With a grace period, so that it stays when it is evicted."""
        body: dict[str, Any] = pod_body(name, scheduler, cores)
        body["spec"] |= {"terminationGracePeriodSeconds": 600, **spec}
        await self.cluster.create(PODS, body)
        await until(lambda: name in self.pods, f"{name} to show")

    async def evict_victims(self) -> None:
        for name in _VICTIMS:
            await self.create(name, "urgent", _VICTIM_CORES, nodeName=_HELD)
        await self.create("preemptor", "urgent", _CORES[_HELD], priorityClassName=_URGENT, **_ON_HELD)
        await until(lambda: self.evicted() == set(_VICTIMS), "the evictions")
        await until(lambda: self.pods["preemptor"].nominations, "the nomination")

    async def let_go(self, victim: str) -> None:
        await self.cluster.delete(f"{PODS.path(victim)}?gracePeriodSeconds=0")

    async def place(self, name: str) -> float:
        began = time.monotonic()
        await self.create(name, "small", 1)
        await until(lambda: self.pods[name].node, f"{name} to be bound")
        return self.pods[name].bound - began

    def evicted(self) -> set[str]:
        return {name for name, life in self.pods.items() if life.leaving < NEVER}
