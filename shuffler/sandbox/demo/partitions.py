"""The stories of partitions: schedulers join and fall silent, or race until each has its own nodes."""

import asyncio
import contextlib

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.kube.resources import NM_NODES
from shuffler.sandbox.demo.cluster import PODS_PER_NODE, Stream, is_unschedulable, overcommitted
from shuffler.sandbox.demo.stage import PODS, Stage
from shuffler.sandbox.waiting import PATIENCE, until

_NAMES = ("batch", "services", "training")
_SCHEDULER_TIMEOUT = "8s"
_PATIENCE_PER_POD = 0.2


async def join_and_fall_silent(stage: Stage) -> None:
    """Three schedulers share the nodes, a fourth joins, and one of the first falls silent."""
    screen, nodes = stage.screen, len(stage.nodes)
    paired = sorted(stage.nodes)[: min(nodes // 10, 100)]
    alone = [f"agent-{number:02}" for number in range(min(nodes // 50, 20))]
    await stage.create(NM_NODES, ({"metadata": {"name": name}} for name in paired + alone))
    kinds = f"{nodes - len(paired)} with a Node, {len(alone)} with an NMNode, {len(paired)} with both"
    screen.done(f"Machines: {nodes + len(alone)} ({kinds})")

    screen.step("Three schedulers are beating, and the controller starts")
    await asyncio.gather(*map(stage.add_scheduler, _NAMES))
    stage.start_controller(f"--scheduler-timeout={_SCHEDULER_TIMEOUT}")
    await _show_outcome(stage, "Waiting for the machines to get owners")

    screen.step("A fourth scheduler, analytics, joins")
    await stage.add_scheduler("analytics")
    await _show_outcome(stage, "Waiting for the partitions to even out")

    screen.step("The heartbeat of services stops")
    stage.silence("services")
    await _show_outcome(stage, f"Waiting out its timeout ({_SCHEDULER_TIMEOUT} in this demo)")


async def unconfined_then_partitioned(stage: Stage) -> None:
    """The same pods and the same nodes both times."""
    stage.screen.step("Three kube-schedulers bind pods, and each may use every node")
    with contextlib.ExitStack() as unconfined:
        await _bind(stage, unconfined, confined=False)
    await stage.delete_pods()

    stage.screen.step("The controller gives each of them a partition")
    for name in _NAMES:
        await stage.add_scheduler(name, labelNodes=True)
    stage.start_controller()
    await _show_outcome(stage, "Waiting for the nodes to get owners")

    stage.screen.step("They bind the same pods, each confined to its partition")
    await _bind(stage, stage.cleanup, confined=True)


async def _show_outcome(stage: Stage, waiting: str) -> None:
    change = await stage.settle(waiting)
    stage.screen.partitions(change)
    if stage.has_own_policy:
        stage.screen.by_label(change, stage.nodes)


async def _bind(stage: Stage, running: contextlib.ExitStack, *, confined: bool) -> None:
    count, pods = max(len(stage.nodes) // len(_NAMES), 1) * PODS_PER_NODE * len(_NAMES), stage.pods
    with stage.screen.working(f"Creating {count} pods"):
        await stage.create(PODS, Stream(count, _NAMES).bodies())
    await stage.start_kube_schedulers([SchedulerConfig(name, confined=confined) for name in _NAMES], running)
    with stage.screen.working("Waiting for the schedulers to bind them"):
        await until(
            lambda: sum(bool(pod.node) or is_unschedulable(pod) for pod in pods) == count,
            "the pods to be bound",
            PATIENCE + count * _PATIENCE_PER_POD,
        )
    stage.screen.bookings(sum(bool(pod.node) for pod in pods), count, overcommitted(pods), len(stage.nodes))
