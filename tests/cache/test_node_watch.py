"""When the watch of Nodes is read in batches."""

from asyncio import sleep

from tests.simulation.network import Link
from tests.simulation.world import NODES, simulated


@simulated()
async def test_it_lingers_unless_a_node_has_just_come_or_is_in_a_handoff(world, monkeypatch):
    lingers = {}

    def stream(link, request, opened=Link.stream):
        lingers[request.path] = request.linger
        return opened(link, request)

    monkeypatch.setattr(Link, "stream", stream)
    world.add_schedulers("only")
    world.add_nodes(1)
    world.start()
    await world.rest()
    assert lingers[NODES]() == 0.05

    world.add_nodes(1)
    await world.until(lambda: world.sizes() == {"only": 2}, period=0.01)
    assert lingers[NODES]() == 0

    await sleep(1)
    world.modes["second"] = "Drain"
    world.add_schedulers("second")
    await world.until(lambda: "second" in world.sizes(), period=0.01)
    await sleep(0.05)
    assert lingers[NODES]() == 0.05

    world.set_spec("second", weight=0)
    await world.until(world.handoffs, period=0.01)
    await sleep(0.05)
    assert lingers[NODES]() == 0
