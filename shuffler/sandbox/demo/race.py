"""The story for `--kube-scheduler`: real schedulers race for the same nodes, and then each has its own."""

import asyncio
import contextlib

from shuffler.kube.resources import NODES
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.demo.story import node_labels, show_outcome
from shuffler.sandbox.nodes import node_body
from shuffler.sandbox.workload import delete_pods, open_workload, start_schedulers, until

_NAMES = ("batch", "services", "training")
CPU = "10"
PODS_PER_NODE = 3  # As many as fit.
_PATIENCE = 90.0
_PATIENCE_PER_POD = 0.2


async def unconfined_then_partitioned(stage: Stage, screen: Screen, nodes: int) -> None:
    """The same pods and the same nodes both times."""
    labels = await create_nodes(stage, screen, nodes)

    screen.step("Three kube-schedulers bind pods, and each may use every node")
    with contextlib.ExitStack() as unconfined:
        await _bind(stage, screen, unconfined, nodes, confined=False)
    with screen.working("Deleting the pods"):
        await asyncio.to_thread(delete_pods, stage.plane)

    screen.step("The controller gives each of them a partition")
    for name in _NAMES:
        await stage.add_scheduler(name, labelNodes=True)
    stage.start_controller()
    await show_outcome(stage, screen, labels, "Waiting for the nodes to get owners")

    screen.step("They bind the same pods, each confined to its partition")
    await _bind(stage, screen, stage.cleanup, nodes, confined=True)


async def create_nodes(stage: Stage, screen: Screen, nodes: int) -> dict[str, dict[str, str]]:
    """Returns their labels."""
    labels = node_labels(nodes)
    with screen.working("Creating nodes"):
        await stage.create(NODES, (node_body(name, labels=labels[name]) for name in labels))
    screen.done(f"Nodes: {nodes}, each with room for {PODS_PER_NODE} pods")
    return labels


async def _bind(
    stage: Stage, screen: Screen, running: contextlib.ExitStack, nodes: int, *, confined: bool
) -> None:
    each = max(nodes // len(_NAMES), 1) * PODS_PER_NODE
    pods = each * len(_NAMES)
    async with open_workload(stage.client) as workload:
        with screen.working(f"Creating {pods} pods"):
            for name in _NAMES:
                await workload.submit(name, each, CPU)
        with screen.working("Waiting for the schedulers to start and bind them"):
            await start_schedulers(stage.plane, running, *_NAMES, confined=confined)
            patience = _PATIENCE + pods * _PATIENCE_PER_POD
            await until(lambda: workload.all_tried(*_NAMES), "the pods to be bound", patience)
        screen.bookings(workload.bound(*_NAMES), pods, len(await workload.overcommitted()), nodes)
