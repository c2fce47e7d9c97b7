"""Pods for real schedulers to bind, and a count of the nodes that they overcommit.

With no kubelet to turn a pod away, a double booking stays in the API server, where it can be counted.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Mapping

import msgspec
from msgspec import Struct

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api.objects import ApiObject
from shuffler.errors import ShufflerError
from shuffler.kube import wire
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import Resource, T
from shuffler.participant.resources import NODES, Node
from shuffler.runtime.supervision import for_each
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.waiting import enter_together, until
from testbed.control_plane import ControlPlane
from testbed.kube_scheduler import KubeScheduler

CONCURRENCY = 16  # Of the requests that create nodes or pods.
_WATCH_TIMEOUT = 120.0
_MARK = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


class Booking(ApiObject, frozen=True, gc=False):
    """A pod's claim on a node."""

    scheduler: str = ""
    node: str = ""  # Empty until it is bound.
    millicores: int = 0
    unschedulable: bool = False


class _Resources(Struct):
    requests: dict[str, str] = {}


class _Container(Struct):
    resources: _Resources = msgspec.field(default_factory=_Resources)


class _PodSpec(Struct, rename="camel"):
    scheduler_name: str = ""
    node_name: str = ""
    containers: list[_Container] | None = None


class _Status(Struct):
    conditions: list[dict[str, object]] | None = None


class _Body(wire.Partial):
    spec: _PodSpec = msgspec.field(default_factory=_PodSpec)
    status: _Status = msgspec.field(default_factory=_Status)


def _millicores(resources: Mapping[str, str]) -> int:
    cpu = resources.get("cpu", "0")
    return int(cpu.removesuffix("m")) if cpu.endswith("m") else int(cpu) * 1000


def _to_booking(pod: _Body) -> Booking:
    return Booking(
        pod.metadata.name,
        pod.metadata.uid,
        pod.metadata.resource_version,
        scheduler=pod.spec.scheduler_name,
        node=pod.spec.node_name,
        millicores=sum(_millicores(each.resources.requests) for each in pod.spec.containers or ()),
        unschedulable=any(_MARK.items() <= each.items() for each in pod.status.conditions or ()),
    )


_PODS = Resource("v1", "Pod", "pods", _Body, _to_booking, namespace="default")


def overcommitted(pods: Iterable[Booking], nodes: Iterable[Node]) -> list[str]:
    """The nodes whose pods request more CPU than is allocatable."""
    requested: Counter[str] = Counter()
    for pod in pods:
        requested[pod.node] += pod.millicores
    return [node.name for node in nodes if requested[node.name] > _millicores(node.allocatable)]


class Workload:
    """The pods of the default namespace, as a watch shows them."""

    def __init__(self, client: Client, pods: Reflector[Booking]) -> None:
        self._client = client
        self._pods = pods

    async def submit(self, scheduler: str, count: int, cpu: str, *, marked: bool = False) -> None:
        """`marked` gives each the condition that kube-scheduler leaves on a pod that did not fit."""

        async def create(name: str) -> None:
            await self._client.create(_PODS, pod_body(name, scheduler, cpu))
            if marked:
                await self._client.patch(_PODS, name, {"status": {"conditions": [_MARK]}}, "status")

        names = [f"{scheduler}-{number:05}" for number in range(count)]
        await for_each(names, create, at_once=CONCURRENCY)
        await until(lambda: self._pods.objects.keys() >= set(names), f"the pods of {scheduler} to show")

    @property
    def pods(self) -> Collection[Booking]:
        return self._pods.objects.values()

    def of(self, *schedulers: str) -> list[Booking]:
        return [pod for pod in self.pods if pod.scheduler in schedulers]

    def bound(self, *schedulers: str) -> int:
        return sum(bool(pod.node) for pod in self.of(*schedulers))

    def all_tried(self, *schedulers: str) -> bool:
        return all(pod.node or pod.unschedulable for pod in self.of(*schedulers))

    async def backlog(self, scheduler: str) -> list[Booking]:
        """Its unbound pods. They are read directly, since a watch that lags would show too many."""
        selector = f"spec.schedulerName={scheduler},spec.nodeName="
        return (await self._client.list(_PODS, selector)).items

    async def overcommitted(self) -> list[str]:
        """Read directly, and not from the watch."""
        return overcommitted((await self._client.list(_PODS)).items, (await self._client.list(NODES)).items)


@contextlib.asynccontextmanager
async def open_workload(client: Client) -> AsyncIterator[Workload]:
    async with watched(client, _PODS) as pods:
        yield Workload(client, pods)


@contextlib.asynccontextmanager
async def watched(client: Client, resource: Resource[T]) -> AsyncIterator[Reflector[T]]:
    """A failure leaves this block in an ExceptionGroup."""
    reflector = Reflector(client, resource, Handlers(lambda _: None), _WATCH_TIMEOUT)
    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(reflector.run())
        yield reflector
        watching.cancel()


def delete_pods(plane: ControlPlane) -> None:
    """With no grace period, since no kubelet would end it."""
    plane.kubectl("delete", f"--raw={_PODS.path()}?gracePeriodSeconds=0")


async def start_schedulers(
    plane: ControlPlane, stack: contextlib.ExitStack, *names: str | SchedulerConfig, confined: bool = True
) -> None:
    """Starts kube-schedulers side by side. They run until `stack` closes, even if this is cancelled."""
    await enter_together(stack, *(KubeScheduler(plane, name, confined=confined) for name in names))


def first_failure(error: BaseException) -> BaseException:
    """Unwraps groups that hold only errors meant for the user. Any other is a bug, and is kept whole."""
    if isinstance(error, BaseExceptionGroup) and not error.split(ShufflerError)[1]:
        return first_failure(error.exceptions[0])
    return error
