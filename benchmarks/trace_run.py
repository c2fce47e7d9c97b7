"""One run of a trace: a fresh control plane, real kube-schedulers, and the pods in the order of the rows."""

import asyncio
import enum
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime

import msgspec

from benchmarks import group
from benchmarks.api import connect, for_each, send
from benchmarks.cluster import PODS, Cluster
from benchmarks.trace_judge import Verdict, judge
from benchmarks.trace_workload import MODEL, TracePod, Workload
from shuffler.api import keys
from shuffler.kube.resources import NODES
from shuffler.sandbox.workload import start_schedulers

MEMBERS = ("shards", "shards-2", "shards-3", "shards-4")

_CREATORS = 4  # Few, so that the pods arrive nearly in order.
_POLL_INTERVAL = 3.0


class Setup(enum.Enum):
    ONE = "One scheduler"
    PARTITIONS = "Four partitions, no group"
    GROUP = "Four members of a group"
    ROUTED = "Four members behind the router"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    routed: int
    seconds: float  # From the first pod's creation to the last bind. The API server stamps whole seconds.
    settled: bool  # False if the patience ran out.


class _Condition(msgspec.Struct, rename="camel"):
    type: str
    reason: str = ""
    last_transition_time: datetime | None = None


class _Pod(msgspec.Struct):
    class Metadata(msgspec.Struct, rename="camel"):
        name: str
        creation_timestamp: datetime
        annotations: dict[str, str] = {}

    class Spec(msgspec.Struct, rename="camel"):
        scheduler_name: str
        node_name: str = ""

    class Status(msgspec.Struct):
        conditions: list[_Condition] = []

    metadata: Metadata
    spec: Spec
    status: Status

    @property
    def scheduled(self) -> _Condition:
        return next((each for each in self.status.conditions if each.type == "PodScheduled"), _Condition(""))


class _PodList(msgspec.Struct):
    items: list[_Pod]


async def run(setup: Setup, workload: Workload, members: Sequence[str] | None, patience: float) -> Outcome:
    """`members` says which one each pod is sent to, where there are several.

    Without it every pod names the group, and the schedulers have the configuration of generated members.
    """
    names, nodes = MEMBERS[:1] if setup is Setup.ONE else MEMBERS, len(workload.nodes)
    with ExitStack() as stack:
        plane = await group.start_control_plane(stack)
        async with connect(plane) as session:
            cluster = Cluster(session)
            await for_each(workload.nodes, lambda node: cluster.create(NODES, node.body()), _CREATORS)
            if members is None:
                await group.start_kube_schedulers(plane, stack, group.configs(len(names), nodes))
            else:
                await start_schedulers(plane, stack, *names, confined=setup is not Setup.ONE)
            if setup is Setup.GROUP:
                await cluster.set_group(names, names[0])
            if setup is not Setup.ONE:
                flags = [f"--spread-by={MODEL}"] if setup is Setup.ROUTED else []
                await group.start_controller(plane, stack, nodes, *flags)
            if setup is Setup.ROUTED:
                await group.start_router(plane, stack)

            async def create(numbered: tuple[int, TracePod]) -> None:
                number, pod = numbered
                await cluster.create(PODS, pod.body(members[number] if members and names[1:] else names[0]))

            await for_each(enumerate(workload.pods), create, _CREATORS)
            return await _follow(cluster, workload, patience)


async def _follow(cluster: Cluster, workload: Workload, patience: float) -> Outcome:
    """Nothing frees room, so a pod that has been marked stays Pending."""
    deadline = time.monotonic() + patience
    while True:
        await asyncio.sleep(_POLL_INTERVAL)
        reply = await send(cluster.session, "GET", PODS.path())
        pods = msgspec.json.decode(reply, type=_PodList).items
        bound = [pod for pod in pods if pod.spec.node_name]
        verdict = judge(workload, {pod.metadata.name: pod.spec.node_name for pod in bound})
        settled = all(pod.spec.node_name or pod.scheduled.reason == "Unschedulable" for pod in pods)
        if settled or time.monotonic() > deadline:
            first = min(pod.metadata.creation_timestamp for pod in pods)
            last = max((pod.scheduled.last_transition_time or first for pod in bound), default=first)
            routed = sum(keys.ROUTED_FROM in pod.metadata.annotations for pod in pods)
            return Outcome(verdict, routed, (last - first).total_seconds(), settled)
