"""When the watch of Nodes is read in batches."""

from asyncio import sleep

from tests.simulation.network import Link
from tests.simulation.world import NODES, simulated


@simulated()
async def test_it_lingers_unless_a_node_has_just_changed(world, monkeypatch):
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
    assert lingers[NODES]() == 0.05
