"""What happens in the demo, and in what order."""

import asyncio

from shuffler.kube.resources import NM_NODES, NODES
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.nodes import node_body

_SCHEDULER_TIMEOUT = "8s"


async def join_and_fall_silent(stage: Stage, screen: Screen, nodes: int) -> None:
    """Three schedulers share the nodes, a fourth joins, and one of the first falls silent."""
    names = [f"node-{number:05}" for number in range(nodes)]
    paired = names[: min(nodes // 10, 100)]
    alone = [f"agent-{number:02}" for number in range(min(nodes // 50, 20))]
    with screen.working("Creating nodes"):
        await stage.create(NODES, map(node_body, names))
        await stage.create(NM_NODES, ({"metadata": {"name": name}} for name in paired + alone))
    kinds = f"{nodes - len(paired)} with a Node, {len(alone)} with an NMNode, {len(paired)} with both"
    screen.done(f"Machines: {nodes + len(alone)} ({kinds})")

    screen.step("Three schedulers are beating, and the controller starts")
    await asyncio.gather(*map(stage.add_scheduler, ["batch", "services", "training"]))
    stage.start_controller(f"--scheduler-timeout={_SCHEDULER_TIMEOUT}")
    await _show_outcome(stage, screen, "Waiting for every machine to get an owner")

    screen.step("A fourth scheduler, analytics, joins")
    await stage.add_scheduler("analytics")
    await _show_outcome(stage, screen, "Waiting for the partitions to even out")

    screen.step("The heartbeat of services stops")
    stage.silence("services")
    await _show_outcome(stage, screen, f"Waiting out its timeout ({_SCHEDULER_TIMEOUT} in this demo)")


async def _show_outcome(stage: Stage, screen: Screen, waiting: str) -> None:
    with screen.counting_moves(waiting) as on_moves:
        change = await stage.settle(on_moves)
    screen.partitions(change)
