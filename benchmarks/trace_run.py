"""One run of a trace: a fresh control plane, real kube-schedulers, and the pods in the order of the rows."""

import asyncio
import enum
import time
from collections.abc import Mapping, Sequence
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
from shuffler.api.loan import Loan
from shuffler.kube.resources import NODES
from shuffler.sandbox.workload import start_schedulers

MEMBERS = ("shards", "shards-2", "shards-3", "shards-4")

_CREATORS = 4  # Few, so that the pods arrive nearly in order.
_POLL_INTERVAL = 3.0  # A lent node stays for 40 s at least, so no loan goes unseen.


class Setup(enum.Enum):
    ONE = "One scheduler"
    PARTITIONS = "Four partitions, no group"
    GROUP = "Four members of a group"
    ROUTED = "Four members behind the router"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    loans: int
    without_loan: int  # Bound pods.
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
    lending = setup in (Setup.GROUP, Setup.ROUTED)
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
                controller = await group.start_controller(plane, stack, nodes, *flags)
                if lending:
                    await controller.wait_until_lending()
            if setup is Setup.ROUTED:
                await group.start_router(plane, stack)
            homes = {node.name: node.annotations.get(keys.OWNER) for node in await cluster.nodes()}

            async def create(numbered: tuple[int, TracePod]) -> None:
                number, pod = numbered
                await cluster.create(PODS, pod.body(members[number] if members and names[1:] else names[0]))

            await for_each(enumerate(workload.pods), create, _CREATORS)
            return await _follow(cluster, workload, homes, patience, lending=lending)


async def _follow(
    cluster: Cluster, workload: Workload, homes: Mapping[str, str | None], patience: float, *, lending: bool
) -> Outcome:
    """Without loans nothing frees or brings room, so there a pod that has been marked stays Pending."""
    deadline = time.monotonic() + patience
    loans: set[tuple[str, str | None, Loan]] = set()
    while True:
        await asyncio.sleep(_POLL_INTERVAL)
        reply = await send(cluster.session, "GET", PODS.path())
        pods = msgspec.json.decode(reply, type=_PodList).items
        loans |= {
            (
                node.name,
                node.annotations.get(keys.OWNER),
                msgspec.json.decode(node.annotations[keys.LOAN], type=Loan),
            )
            for node in await cluster.nodes()
            if keys.LOAN in node.annotations
        }
        bound = [pod for pod in pods if pod.spec.node_name]
        verdict = judge(workload, {pod.metadata.name: pod.spec.node_name for pod in bound})
        tried = all(pod.spec.node_name or pod.scheduled.reason == "Unschedulable" for pod in pods)
        settled = tried and not (lending and verdict.stranded)
        if settled or time.monotonic() > deadline:
            first = min(pod.metadata.creation_timestamp for pod in pods)
            last = max((pod.scheduled.last_transition_time or first for pod in bound), default=first)
            lent = [(node, loan.since) for node, _, loan in loans]
            without_loan = sum(not _needed_loan(pod, homes, lent) for pod in bound)
            routed = sum(keys.ROUTED_FROM in pod.metadata.annotations for pod in pods)
            return Outcome(verdict, len(loans), without_loan, routed, (last - first).total_seconds(), settled)


def _needed_loan(pod: _Pod, homes: Mapping[str, str | None], lent: Sequence[tuple[str, datetime]]) -> bool:
    """It is on another member's node, or on one that had been lent and had to come back."""
    node, bound_at = pod.spec.node_name, pod.scheduled.last_transition_time
    came_back = any(name == node and (bound_at is None or since <= bound_at) for name, since in lent)
    return came_back or homes[node] != pod.spec.scheduler_name
