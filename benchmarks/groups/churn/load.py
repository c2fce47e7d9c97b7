"""Seeded workloads under ever new names, of which every pod fits the cluster for as long as it waits.

That holds wherever the schedulers put them, because the pods of each kind that exist at once, bound or not,
are limited. The 60 nodes have 31.5 cores each, and no pod asks for memory.

- Four nodes have eight GPUs each, and a taint that only GPU pods tolerate. At most 32 such pods exist, and
  each asks for one GPU and one core. So while one waits, a GPU is free, and cores with it.
- At most 40 large pods of 16 cores exist, and 240 small ones of up to one core. While any of them waits, the
  large ones are on at most 40 of the other 56 nodes. Without a large pod, a node has less than 16 cores left
  only if small ones take over 15.5, and they can do that to 15 nodes. So one node has room for either kind.

As the limits count the pods that wait, these also fit all together. Two large pods never fit one node, so
members that raced would overcommit it.
"""

import asyncio
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.groups.churn.waits import KIND
from shuffler.api import keys
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.cluster import PODS, Cluster
from testbed.judging.record import Life, Record
from testbed.nodes import node_body
from testbed.programs import GROUP

Json = dict[str, Any]

_NODES, _GPU_NODES = 60, 4
_GPU = "example.com/gpu"
_GANG = "scheduling.x-k8s.io/pod-group"
_RUNS_FOR = (30, 90)  # Seconds from a pod's bind to its deletion.


def node_bodies() -> list[Json]:
    made: list[Json] = [node_body(f"node-{number:02}") for number in range(_NODES)]
    for node in made[:: _NODES // _GPU_NODES]:
        node["spec"] = {"taints": [{"key": _GPU, "effect": "NoSchedule"}]}
        for resources in ("capacity", "allocatable"):
            node["status"][resources][_GPU] = "8"
    return made


def _pods(kind: str, number: int, count: int, cpu: str) -> list[Json]:
    name = f"{kind}-{number}"
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": True}
    pods: list[Json] = [pod_body(f"{name}-{index}", GROUP, cpu) for index in range(count)]
    for pod in pods:
        pod["metadata"] |= {"labels": {KIND: kind}, "ownerReferences": [owner]}
    return pods


def _small(number: int, rng: random.Random) -> list[Json]:
    return _pods("small", number, rng.randint(1, 5), rng.choice(("250m", "500m", "1")))


def _large(number: int, _: random.Random) -> list[Json]:
    """All go to one member, and need more nodes than its share."""
    pods = _pods("gang" if number % 2 else "keyed", number, 20, "16")
    for pod in pods:
        if number % 2:
            pod["metadata"]["labels"][_GANG] = f"gang-{number}"
        else:
            pod["metadata"]["annotations"] = {keys.ROUTE_KEY: f"key-{number}"}
    return pods


def _gpu(number: int, rng: random.Random) -> list[Json]:
    """They select no nodes, so the router also gives them to members whose own nodes have no GPU."""
    pods = _pods("gpu", number, rng.randint(2, 4), "1")
    for pod in pods:
        pod["spec"]["tolerations"] = [{"key": _GPU, "operator": "Exists"}]
        pod["spec"]["containers"][0]["resources"]["limits"] = {_GPU: "1"}
    return pods


@dataclass(frozen=True)
class _Source:
    workload: Callable[[int, random.Random], list[Json]]
    every: float  # Seconds between workloads, give or take half.
    most: int  # Pods that may exist at once.


_SOURCES = (_Source(_small, 1.7, 240), _Source(_large, 100, 40), _Source(_gpu, 60, 32))


class Load:
    def __init__(self, cluster: Cluster, record: Record) -> None:
        self._cluster = cluster
        self._bound: dict[str, asyncio.Event] = {}  # By the name of each pod that waits.
        record.listeners.append(self._notice)
        self.left_out = 0  # Workloads that would have broken a limit.

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for seed, source in enumerate(_SOURCES):
                tasks.create_task(self._submit(source, random.Random(seed), tasks))

    def _notice(self, life: Life) -> None:
        if life.node and (bound := self._bound.get(life.pod.name)):
            bound.set()

    async def _submit(self, source: _Source, rng: random.Random, tasks: asyncio.TaskGroup) -> None:
        living: set[asyncio.Task[None]] = set()
        await asyncio.sleep(source.every / 5)
        for number in itertools.count():
            pods, seconds = source.workload(number, rng), rng.uniform(*_RUNS_FOR)
            living = {task for task in living if not task.done()}
            if len(living) + len(pods) <= source.most:
                living |= {tasks.create_task(self._live(pod, seconds)) for pod in pods}
            else:
                self.left_out += 1
            await asyncio.sleep(source.every * rng.uniform(0.5, 1.5))

    async def _live(self, pod: Json, seconds: float) -> None:
        """It is never deleted while it waits, which would cut its wait short."""
        name = pod["metadata"]["name"]
        self._bound[name] = asyncio.Event()
        await self._cluster.create(PODS, pod)
        await self._bound[name].wait()
        del self._bound[name]
        await asyncio.sleep(seconds)
        await self._cluster.delete(PODS.path(name))
