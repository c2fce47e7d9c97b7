"""Loans that version 0.1 has left end in fair partitions, whatever delays the plan."""

from asyncio import sleep

from shuffler.units import NodeCount
from tests.simulation.groups.scenario import store_loan
from tests.simulation.handoff_promises import check_handed_over
from tests.simulation.world import simulated

TOLERANT = {"tolerance": NodeCount.parse("50%")}


def lend_two(world):
    world.groups = dict.fromkeys("ab", "g")
    world.add_schedulers("a", "b", source="status")
    for node in world.add_nodes(20, ["a", "b"])[:4:2]:
        store_loan(world, node, "b")


@simulated(**TOLERANT)
async def test_after_a_pause(world):
    lend_two(world)
    world.pause("moves")
    world.start()
    await sleep(60)
    assert world.sizes() == {"a": 8, "b": 12}
    world.pause(None)
    await world.rest()
    assert world.sizes() == {"a": 10, "b": 10}
    check_handed_over(world)


@simulated(**TOLERANT)
async def test_once_the_lender_is_heard(world):
    """As when it is restarted by the same upgrade."""
    lend_two(world)
    world.silent.add("a")
    await sleep(70)
    world.start()
    await sleep(20)
    world.silent.clear()
    await world.rest()
    assert world.sizes() == {"a": 10, "b": 10}
    check_handed_over(world)
