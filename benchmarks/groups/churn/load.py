"""Seeded workloads under ever new names, which keep the nodes near capacity.

A new workload waits until the pods of its source, bound or not, ask for few enough cores. So the backlog is
short, and members race for each slot that is freed.

Urgent pods come on top of that, and need most of a node. Their victims take different times to stop, so the
room is free in part for a while. Other members want it then, and the binder has to hold it.
"""

import asyncio
import itertools
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from benchmarks.groups.churn.waits import KIND
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.cluster import PODS, Cluster
from testbed.judging.record import NEVER, Life, Record
from testbed.nodes import node_body
from testbed.programs import GROUP

Json = dict[str, Any]

_NODES, _CORES = 16, 32
_GPU_NODES, _GPUS = 2, 8  # These come in addition, and only GPU pods tolerate their taint.
_GPU = "example.com/gpu"
_GANG = "scheduling.x-k8s.io/pod-group"
_URGENT = "urgent"
_GRACE = (1, 10)  # Seconds that an evicted pod takes to stop.


async def prepare(cluster: Cluster) -> int:
    """Creates the nodes and the PriorityClass. Returns the number of nodes."""
    nodes: list[Json] = [node_body(f"node-{number:02}") for number in range(_NODES + _GPU_NODES)]
    for node in nodes[_NODES:]:
        node["spec"] = {"taints": [{"key": _GPU, "effect": "NoSchedule"}]}
        for resources in ("capacity", "allocatable"):
            node["status"][resources][_GPU] = str(_GPUS)
    for node in nodes:
        node["status"]["allocatable"]["cpu"] = str(_CORES)
        await cluster.create(NODES, node)
    priority = {"metadata": {"name": _URGENT}, "value": 1000}
    await cluster.post("/apis/scheduling.k8s.io/v1/priorityclasses", priority)
    return len(nodes)


def use(record: Record) -> float:
    """The percentage of the cores that bound pods ask for now, on the nodes without GPUs."""
    running = (life.pod for life in record.lives.values() if life.node and life.gone == NEVER)
    millicores = sum(pod.requests["cpu"] for pod in running if pod.labels[KIND] != "gpu")
    return millicores / (10 * _NODES * _CORES)


def _pods(kind: str, number: int, count: int, cores: int, rng: random.Random) -> list[Json]:
    name = f"{kind}-{number}"
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": True}
    pods: list[Json] = [pod_body(f"{name}-{index}", GROUP, cores) for index in range(count)]
    for pod in pods:
        pod["metadata"] |= {"labels": {KIND: kind}, "ownerReferences": [owner]}
        pod["spec"]["terminationGracePeriodSeconds"] = rng.randint(*_GRACE)
    return pods


def _ordinary(number: int, rng: random.Random) -> list[Json]:
    """The pods of a gang, or of a route key, all go to one member. Others are dealt in turn."""
    (kind,) = rng.choices(("plain", "gang", "keyed"), (8, 1, 1))
    pods = _pods(kind, number, rng.randint(2, 6), rng.choice((2, 4, 8)), rng)
    for pod in pods:
        if kind == "gang":
            pod["metadata"]["labels"][_GANG] = f"gang-{number}"
        elif kind == "keyed":
            pod["metadata"]["annotations"] = {keys.ROUTE_KEY: f"key-{number}"}
    return pods


def _gpu(number: int, rng: random.Random) -> list[Json]:
    """They select no nodes, so the router also gives them to members whose own nodes have no GPU."""
    pods = _pods("gpu", number, rng.randint(2, 4), 1, rng)
    for pod in pods:
        pod["spec"]["tolerations"] = [{"key": _GPU, "operator": "Exists"}]
        pod["spec"]["containers"][0]["resources"]["limits"] = {_GPU: "1"}
    return pods


def _urgent(number: int, rng: random.Random) -> list[Json]:
    pods = _pods(_URGENT, number, rng.randint(1, 2), 24, rng)
    for pod in pods:
        pod["spec"]["priorityClassName"] = _URGENT
    return pods


def _cores(pod: Json) -> int:
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


@dataclass(frozen=True)
class _Source:
    workload: Callable[[int, random.Random], list[Json]]
    every: float  # Seconds between workloads at least, give or take half.
    most_cores: float  # Of its pods that exist at once.
    runs_for: tuple[float, float]  # Seconds from a pod's bind to its end.


_SOURCES = (
    _Source(_ordinary, 0.2, 0.97 * _NODES * _CORES, (20, 90)),
    _Source(_gpu, 10, _GPU_NODES * _GPUS, (20, 90)),
    _Source(_urgent, 20, 96, (5, 20)),
)


@dataclass(frozen=True)
class _Progress:
    placed: asyncio.Event = field(default_factory=asyncio.Event)  # Or gone without that.
    gone: asyncio.Event = field(default_factory=asyncio.Event)


class Load:
    def __init__(self, cluster: Cluster, record: Record) -> None:
        self._cluster = cluster
        self._pods: dict[str, _Progress] = {}  # By name.
        record.listeners.append(self._notice)

    @property
    def all_placed(self) -> bool:
        return all(each.placed.is_set() for each in self._pods.values())

    async def run(self, end: float) -> None:
        """No pod arrives after `end`. Those that exist go on ending until this is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for seed, source in enumerate(_SOURCES):
                tasks.create_task(self._submit(source, random.Random(seed), tasks, end))

    def _notice(self, life: Life) -> None:
        if progress := self._pods.get(life.pod.name):
            if life.node or life.gone < NEVER:
                progress.placed.set()
            if life.gone < NEVER:
                progress.gone.set()

    async def _submit(
        self, source: _Source, rng: random.Random, tasks: asyncio.TaskGroup, end: float
    ) -> None:
        living: dict[asyncio.Task[None], int] = {}  # With each pod's cores.
        for number in itertools.count():
            await asyncio.sleep(source.every * rng.uniform(0.5, 1.5))
            pods = source.workload(number, rng)
            while sum(living.values()) + sum(map(_cores, pods)) > source.most_cores:
                _, left = await asyncio.wait(living, return_when=asyncio.FIRST_COMPLETED)
                living = {task: living[task] for task in left}
            if time.monotonic() > end:
                return
            for pod in pods:
                living[tasks.create_task(self._live(pod, rng.uniform(*source.runs_for)))] = _cores(pod)

    async def _live(self, pod: Json, seconds: float) -> None:
        """It is never deleted while it waits, which would cut its wait short."""
        name = pod["metadata"]["name"]
        progress = self._pods[name] = _Progress()
        await self._cluster.create(PODS, pod)
        await progress.placed.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(progress.gone.wait(), seconds)
        del self._pods[name]
        async with self._cluster.session.delete(f"{PODS.path(name)}?gracePeriodSeconds=0") as response:
            answer = await response.text()
            if not response.ok and response.status != HTTPStatus.NOT_FOUND:  # It was evicted.
                raise ShufflerError(f"cannot delete pod {name}: {answer}")
