"""What happens in the demo, and in what order."""

import asyncio
from collections.abc import Mapping

from shuffler.kube.resources import NM_NODES, NODES
from shuffler.sandbox.demo.drawing import Screen
from shuffler.sandbox.demo.stage import Stage
from shuffler.sandbox.nodes import node_body

_SCHEDULER_TIMEOUT = "8s"


async def join_and_fall_silent(stage: Stage, screen: Screen, nodes: int) -> None:
    """Three schedulers share the nodes, a fourth joins, and one of the first falls silent."""
    labels = node_labels(nodes)
    paired = list(labels)[: min(nodes // 10, 100)]
    alone = [f"agent-{number:02}" for number in range(min(nodes // 50, 20))]
    with screen.working("Creating nodes"):
        await stage.create(NODES, (node_body(name, labels=labels[name]) for name in labels))
        await stage.create(NM_NODES, ({"metadata": {"name": name}} for name in paired + alone))
    kinds = f"{nodes - len(paired)} with a Node, {len(alone)} with an NMNode, {len(paired)} with both"
    screen.done(f"Machines: {nodes + len(alone)} ({kinds})")

    screen.step("Three schedulers are beating, and the controller starts")
    await asyncio.gather(*map(stage.add_scheduler, ["batch", "services", "training"]))
    stage.start_controller(f"--scheduler-timeout={_SCHEDULER_TIMEOUT}")
    await show_outcome(stage, screen, labels, "Waiting for the machines to get owners")

    screen.step("A fourth scheduler, analytics, joins")
    await stage.add_scheduler("analytics")
    await show_outcome(stage, screen, labels, "Waiting for the partitions to even out")

    screen.step("The heartbeat of services stops")
    stage.silence("services")
    await show_outcome(stage, screen, labels, f"Waiting out its timeout ({_SCHEDULER_TIMEOUT} in this demo)")


def node_labels(nodes: int) -> dict[str, dict[str, str]]:
    return {f"node-{number:05}": _labels(number) for number in range(nodes)}


def _labels(number: int) -> dict[str, str]:
    """Three zones of two racks each, and a GPU in every 25th node."""
    rack = number % 6
    labels = {"topology.kubernetes.io/zone": f"zone-{'abc'[rack // 2]}", "example.com/rack": f"r{rack + 1}"}
    return labels if number % 25 else labels | {"accelerator": "gpu"}


async def show_outcome(
    stage: Stage, screen: Screen, labels: Mapping[str, Mapping[str, str]], waiting: str
) -> None:
    with screen.counting_moves(waiting) as on_moves:
        change = await stage.settle(on_moves)
    screen.partitions(change)
    if stage.policy:
        screen.by_label(change, labels)
