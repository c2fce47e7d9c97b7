"""A plan keeps a node in its group where that is as fair, since leaving one costs a drain."""

import pytest

from tests.simulation.groups.scenario import store_loan
from tests.simulation.schedulers import group_of
from tests.simulation.world import NODES, simulated


def groups(world):
    return {name: group_of(body) for name, body in world.api.objects[NODES].items()}


def add_groups(world, *groups):
    world.groups = {name: members[0] for members in groups for name in members}
    world.modes = dict.fromkeys(["batch", *world.groups], "Drain")
    world.binder.lead()


@simulated()
async def test_two_groups_that_grow_take_only_the_nodes_of_the_scheduler_outside(world):
    add_groups(world, ["g", "g-2"], ["h", "h-2"])
    await world.start_with(60, ["batch", "g", "h"])
    before = groups(world)
    world.add_schedulers("g-2", "h-2")
    await world.rest()
    assert set(world.sizes().values()) == {12}
    assert {before[name] for name, group in groups(world).items() if group != before[name]} == {None}


@pytest.mark.parametrize("deleted", [True, False])
@simulated()
async def test_two_groups_that_shrink_give_nodes_only_to_the_scheduler_outside(world, deleted):
    add_groups(world, ["g", "g-2"], ["h", "h-2"])
    await world.start_with(60, ["batch", *world.groups])
    before = groups(world)
    for name in ("g-2", "h-2"):
        world.delete_scheduler(name) if deleted else world.set_spec(name, weight=0)
    await world.rest()
    assert world.sizes() == {"batch": 20, "g": 20, "h": 20}
    assert {group for name, group in groups(world).items() if group != before[name]} == {None}


@simulated()
async def test_the_stored_loans_of_two_groups_end_within_each(world):
    add_groups(world, "ad", "bc")
    world.add_schedulers(*"abcd")
    of_a, of_b, *_ = world.add_nodes(20, "abcd")
    store_loan(world, of_a, "d")
    store_loan(world, of_b, "c")
    before = {name: world.groups[owner] for name, owner in world.owners().items()}
    world.start()
    await world.rest()
    assert set(world.sizes().values()) == {5}
    assert groups(world) == before
