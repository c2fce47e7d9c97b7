"""One run of a trace: a fresh control plane, real kube-schedulers, and the pods in the order of the rows."""

import asyncio
import enum
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime

import msgspec

from benchmarks.api import connect, for_each, send
from benchmarks.cluster import PODS, Cluster
from benchmarks.controller import Controller
from benchmarks.trace_judge import Verdict, judge
from benchmarks.trace_workload import TracePod, Workload
from shuffler.api import keys
from shuffler.kube.resources import NODES
from shuffler.sandbox import ControlPlane
from shuffler.sandbox.workload import start_schedulers

MEMBERS = ("shards", "shards-2", "shards-3", "shards-4")

_CREATORS = 4  # Few, so that the pods arrive nearly in order.
_POLL_INTERVAL = 3.0  # A lent node stays for 40 s at least, so no loan goes unseen.


class Setup(enum.Enum):
    ONE = "One scheduler"
    PARTITIONS = "Four partitions, no group"
    GROUP = "Four members of a group"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    loans: int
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

    class Spec(msgspec.Struct, rename="camel"):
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


async def run(setup: Setup, workload: Workload, members: Sequence[str], patience: float) -> Outcome:
    """`members` says which one each pod is sent to, where there are several."""
    names = MEMBERS[:1] if setup is Setup.ONE else MEMBERS
    with ExitStack() as stack:
        # Other runs share this event loop. Leaving the block waits for the thread, even when cancelled.
        with ThreadPoolExecutor(1) as thread:
            plane = await asyncio.wrap_future(thread.submit(_start_control_plane, stack))
        async with connect(plane) as session:
            cluster = Cluster(session)
            await for_each(workload.nodes, lambda node: cluster.create(NODES, node.body()), _CREATORS)
            await start_schedulers(plane, stack, *names, confined=setup is not Setup.ONE)
            if setup is Setup.GROUP:
                await cluster.set_group(names, names[0])
            if setup is not Setup.ONE:
                controller = stack.enter_context(Controller(plane))
                await controller.wait_for_writes(len(workload.nodes))
                await controller.wait_until_at_rest()
                if setup is Setup.GROUP:
                    await controller.wait_until_lending()

            async def create(sent: tuple[TracePod, str]) -> None:
                pod, member = sent
                await cluster.create(PODS, pod.body(names[0] if setup is Setup.ONE else member))

            await for_each(zip(workload.pods, members, strict=True), create, _CREATORS)
            return await _follow(cluster, workload, patience, lending=setup is Setup.GROUP)


def _start_control_plane(stack: ExitStack) -> ControlPlane:
    plane = stack.enter_context(ControlPlane())
    plane.install_crds()
    return plane


async def _follow(cluster: Cluster, workload: Workload, patience: float, *, lending: bool) -> Outcome:
    """Without loans nothing frees or brings room, so there a pod that has been marked stays Pending."""
    deadline = time.monotonic() + patience
    loans: set[tuple[str, str | None, str]] = set()
    while True:
        await asyncio.sleep(_POLL_INTERVAL)
        reply = await send(cluster.session, "GET", PODS.path())
        pods = msgspec.json.decode(reply, type=_PodList).items
        loans |= {
            (node.name, node.annotations.get(keys.OWNER), node.annotations[keys.LOAN])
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
            return Outcome(verdict, len(loans), (last - first).total_seconds(), settled)
