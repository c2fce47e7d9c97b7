"""Half of a kube-scheduler's nodes move while it is busy binding pods to them. For tests and benchmarks.

The old owner picks nodes for all its pods at once, and binds one a second for each node that moves, so that
any size takes as long. The new owner sees only those that are bound. If it gets a node too early, it finds
room there for two of its own pods, where there is room for one.
"""

import asyncio
import contextlib
from dataclasses import dataclass

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api import keys
from shuffler.api.objects import HandoffMode
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.kube.resources import NODES, SCHEDULERS
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import now
from shuffler.sandbox.waiting import until
from testbed.control_plane import ControlPlane
from testbed.nodes import node_body
from testbed.workload import CONCURRENCY, delete_pods, first_failure, open_workload, start_schedulers, watched

CONTROLLER_FLAGS = ("--max-unavailable=50%", "--settle=200ms")
"""All the nodes move in one batch, and soon enough to meet the backlog."""

_OLD, _NEW = "incumbent", "newcomer"
_OLD_CPU, _NEW_CPU = "1900m", "11"
_OLD_PODS_PER_MOVED = 16  # They would also fit on the half that it keeps.


@dataclass(frozen=True)
class Result:
    backlog: int  # The old owner's unbound pods, counted after the first node was seen to start moving.
    marked: int  # Those of them that were marked unschedulable.
    seconds: float  # From then until the new owner had all its nodes.
    newcomer_bound: int
    overcommitted: list[str]


def join_during_backlog(
    plane: ControlPlane, handoff: HandoffMode, *, moved: int, marked: bool = False
) -> Result:
    """Needs a cluster with no nodes, pods or Schedulers, and a controller that has CONTROLLER_FLAGS.

    With `marked`, the old owner's pods are marked unschedulable before it starts. It leaves no pod behind.
    """

    async def run() -> Result:
        async with connect(str(plane.kubeconfig)) as connection:
            return await _join(plane, Client(connection), schedulers, handoff, marked, moved)

    try:
        with contextlib.ExitStack() as schedulers:
            return asyncio.run(run())
    except ExceptionGroup as group:
        raise first_failure(group) from None
    finally:
        delete_pods(plane)


async def _join(
    plane: ControlPlane,
    client: Client,
    schedulers: contextlib.ExitStack,
    handoff: HandoffMode,
    marked: bool,
    moved: int,
) -> Result:
    node_count, old_pods = 2 * moved, _OLD_PODS_PER_MOVED * moved
    async with watched(client, NODES) as nodes, open_workload(client) as workload:

        def labelled(scheduler: str) -> int:
            return sum(node.labels.get(keys.LABEL) == scheduler for node in nodes.objects.values())

        async def create_node(number: int) -> None:
            await client.create(NODES, node_body(f"machine-{number:03}"))

        for name, weight in ((_OLD, 1), (_NEW, 0)):
            spec = {"labelNodes": True, "weight": weight}
            await client.create(SCHEDULERS, {"metadata": {"name": name}, "spec": spec})
        await for_each(range(node_count), create_node, at_once=CONCURRENCY)
        # The newcomer waits at weight 0, so that the time it takes to start does not use up the backlog.
        await asyncio.gather(
            start_schedulers(plane, schedulers, _NEW),
            workload.submit(_OLD, old_pods, _OLD_CPU, marked=marked),
        )
        await until(lambda: labelled(_OLD) == node_count, "the nodes to be labelled")
        await start_schedulers(plane, schedulers, SchedulerConfig(_OLD, qps=moved))
        await client.patch(SCHEDULERS, _OLD, {"spec": {"handoff": handoff.value}})
        # Past the client's burst, which is twice its rate, so that it has picked more than it has bound.
        await until(lambda: workload.bound(_OLD) >= 3 * moved, "the first binds")

        await client.patch(SCHEDULERS, _NEW, {"spec": {"weight": 1}})
        await until(lambda: labelled(_OLD) < node_count, "the handoff to begin")
        began, backlog = now(), await workload.backlog(_OLD)
        await until(lambda: labelled(_NEW) == moved, "the handoff to end")
        seconds = now() - began

        await workload.submit(_NEW, 2 * moved, _NEW_CPU)
        await until(lambda: workload.bound(_NEW) and workload.all_tried(_NEW), "the new owner's binds")
        await until(lambda: workload.bound(_OLD) == old_pods, "the old owner's last binds")
        return Result(
            backlog=len(backlog),
            marked=sum(pod.unschedulable for pod in backlog),
            seconds=seconds,
            newcomer_bound=workload.bound(_NEW),
            overcommitted=await workload.overcommitted(),
        )
