"""One arm's turn: fresh nodes and a fresh namespace, which are recorded and then removed."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

import aiohttp
import msgspec

from comparison import probes
from comparison.arms import UNGUARDED, Arm
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.sandbox.waiting import PATIENCE, GaveUp, until
from testbed.api import METADATA, METADATA_LIST, send
from testbed.cluster import Cluster, open_cluster
from testbed.judging.objects import Stored
from testbed.judging.record import NEVER, Life, Record, recording
from testbed.stand_ins.kubelets import kubelets
from testbed.tasks import for_each

Body = Mapping[str, Any]

_CREATORS = 8
_PAUSE = 0.2
# In the order in which to remove them.
_COLLECTIONS = {
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
    "ReplicaSet": "/apis/apps/v1/namespaces/{}/replicasets",
    "StatefulSet": "/apis/apps/v1/namespaces/{}/statefulsets",
    "Job": "/apis/batch/v1/namespaces/{}/jobs",
    "Pod": "/api/v1/namespaces/{}/pods",
    "PersistentVolumeClaim": "/api/v1/namespaces/{}/persistentvolumeclaims",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "StorageClass": "/apis/storage.k8s.io/v1/storageclasses",
    "Node": "/api/v1/nodes",
}


class _Names(msgspec.Struct):
    items: list[Stored] | None = None


class Turn:
    def __init__(self, arm: Arm, beside: Arm, cluster: Cluster, namespace: str, record: Record) -> None:
        self.arm, self.cluster, self.namespace, self.record = arm, cluster, namespace, record
        self.beside, self.scheduler_names = beside, itertools.cycle(arm.names)
        self._schedulers = [*dict.fromkeys([*arm.schedulers, *beside.schedulers])]
        self._replicas: dict[str, int] = {}
        self._created: set[str] = set()  # The UIDs of bare pods.
        self._binds_before = self._binds()

    def path(self, kind: str, name: str = "") -> str:
        return f"{_COLLECTIONS[kind].format(self.namespace)}/{name}".removesuffix("/")

    async def create(self, body: Body) -> None:
        """A pod or a workload that names no scheduler gets the arm's."""
        kind, spec = body["kind"], body.get("spec", {})
        if kind == "Pod" and "schedulerName" not in spec:
            body = {**body, "spec": {**spec, "schedulerName": next(self.scheduler_names)}}
        elif template := spec.get("template"):
            template = {**template, "spec": {"schedulerName": self.arm.name, **template["spec"]}}
            body = {**body, "spec": {**spec, "template": template}}
            self._replicas[body["metadata"]["name"]] = spec.get("replicas", spec.get("parallelism"))
        reply = await self.cluster.post(self.path(kind), body, METADATA)
        if kind == "Pod":
            self._created.add(reply["metadata"]["uid"])

    async def create_all(self, bodies: Iterable[Body], at_once: int = _CREATORS) -> None:
        await for_each(bodies, self.create, at_once)

    async def patch(self, kind: str, name: str, patch: Body) -> None:
        await self.cluster.patch(self.path(kind, name), patch)

    async def scale(self, deployment: str, replicas: int) -> None:
        self._replicas[deployment] = replicas
        await self.patch("Deployment", deployment, {"spec": {"replicas": replicas}})

    async def until_bound(self, claims: Sequence[str]) -> None:
        await until(lambda: self.record.bound_claims >= {(self.namespace, name) for name in claims}, "claims")

    def binds(self) -> Counter[str]:
        """The binder's answers in this turn, by result."""
        return self._binds() - self._binds_before

    async def settle(self, patience: float = PATIENCE) -> None:
        """Returns when nothing more will happen, short of kube-scheduler's periodic retry of all pods.

        Every workload has its pods, each pod is bound or unschedulable, and every scheduler is idle.
        """
        deadline = time.monotonic() + patience
        connector = self.cluster.session.connector
        async with aiohttp.ClientSession(connector=connector, connector_owner=False) as plain:
            while True:
                try:
                    await until(lambda: not self._unsettled(), "rest", deadline - time.monotonic())
                    changed = self.record.changed
                    async with asyncio.timeout(max(deadline - time.monotonic(), 0) + PATIENCE):
                        await probes.probe(self.cluster, self._schedulers)
                except (GaveUp, TimeoutError):
                    break
                if await probes.idle(plain, self._schedulers) and await self._unchanged_since(changed):
                    return
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(_PAUSE)
        reasons = "; ".join(self._unsettled()[:5]) or "a scheduler is still busy"
        raise GaveUp(f"{self.arm.name} did not come to rest in {patience:.0f} s: {reasons}")

    def _unsettled(self) -> list[str]:
        present = Counter(
            life.pod.workload for life in self.record.present if life.pod.metadata.owner_references
        )
        return [
            *(f"{name} has {present[name]} pods" for name, n in self._replicas.items() if present[name] != n),
            *(f"the pod {uid} is not seen yet" for uid in self._created - self.record.lives.keys()),
            *(f"{life.pod.name} {doing}" for life in self.record.lives.values() if (doing := _doing(life))),
        ]

    async def _unchanged_since(self, changed: float) -> bool:
        """By a list, since our own watch may lag."""
        stored = {each.metadata.resource_version for each in await self._list("Pod")}
        seen = {life.pod.metadata.resource_version for life in self.record.present}
        return seen <= stored and self.record.changed == changed

    async def _list(self, kind: str) -> list[Stored]:
        reply = await send(self.cluster.session, "GET", self.path(kind), headers={"Accept": METADATA_LIST})
        return msgspec.json.decode(reply, type=_Names).items or []

    def _binds(self) -> Counter[str]:
        return self.arm.router.binds() if self.arm.router else Counter()

    async def add_nodes(self, nodes: Sequence[Body]) -> None:
        """Returns when each has its owner, if there is a controller, and the schedulers know them."""
        await self.create_all(nodes)
        names, seen = {node["metadata"]["name"] for node in nodes}, self.record.nodes
        await until(lambda: names <= seen.keys(), "the nodes")
        if self.arm.controller:
            await until(lambda: all(keys.LABEL in seen[name].labels for name in names), "the nodes' owners")

        def knows_all(message: str) -> bool:
            shut_out = self.arm.router and "scheduler-enforced" in message
            return message.startswith(f"0/{len(seen)} ") and not shut_out

        async with asyncio.timeout(PATIENCE):
            ready = False
            while not ready:
                ready = all(map(knows_all, await probes.probe(self.cluster, self._schedulers)))

    async def clear(self) -> None:
        """Nothing can be created in a namespace that is being deleted, so no workload replaces its pods."""
        await self.cluster.delete(f"/api/v1/namespaces/{self.namespace}")
        for kind in _COLLECTIONS:
            while stored := await self._list(kind):
                query = "gracePeriodSeconds=0&propagationPolicy=Background"
                await self.cluster.delete(f"{self.path(kind)}?{query}")
                for each in stored:
                    if each.metadata.finalizers:
                        with contextlib.suppress(ShufflerError):  # Its controller was quicker.
                            await self.patch(kind, each.name, {"metadata": {"finalizers": None}})


def _doing(life: Life) -> str | None:
    """What keeps a pod from being at rest."""
    scheduled = life.pod.condition("PodScheduled")
    if life.gone < NEVER:
        return None
    if life.leaving < NEVER or life.evicted:
        return "is terminating"
    if life.node:
        return None
    if node := life.pod.status.nominated_node_name:
        return f"is nominated to {node}: {scheduled.message}"
    if scheduled.reason not in ("Unschedulable", "SchedulingGated"):
        return f"waits: {scheduled.message or 'not tried yet'}"
    return None


@contextlib.asynccontextmanager
async def take_turn(
    arm: Arm, nodes: Sequence[Body], *, beside: Arm | None = None, clear: bool = True
) -> AsyncIterator[Turn]:
    """The cluster must have no other nodes. Without `clear`, all that the turn has made stays.

    Some pods may name the scheduler `beside` the arm, so `settle` waits for that too.
    """
    namespace = f"{arm.name}-{secrets.token_hex(3)}"
    metadata = {"name": namespace, "labels": {} if arm.router else {UNGUARDED: "true"}}
    async with open_cluster(arm.plane) as cluster, contextlib.AsyncExitStack() as last:
        await cluster.post("/api/v1/namespaces", {"metadata": metadata})
        async with recording(cluster.session, namespace) as record, kubelets(cluster.session, record):
            turn = Turn(arm, beside or arm, cluster, namespace, record)
            if clear:
                last.push_async_callback(turn.clear)
            await turn.add_nodes(nodes)
            yield turn
