"""New nodes cost no move of a node with a live owner, whether they are placed one by one or by a plan."""

from asyncio import sleep
from collections import Counter

import pytest

from shuffler.api import keys
from shuffler.plugins import Reads
from tests.simulation.promises import check_still
from tests.simulation.world import NODES, simulated


async def arrive(world, how, count, zone):
    """Returns how many of the new nodes each scheduler has got."""
    if how != "while it is stopped":
        world.start()
        await world.rest()
    if how == "faster than it writes":
        world.set_faults(write_time=0.05)
    names = []
    for _ in range(count):
        names += world.add_nodes(1, zone=zone)
        if how == "one by one":
            await sleep(0.1)
    if how == "while it is stopped":
        world.start()
    await sleep(30)
    await world.rest()
    check_still(world, since=0, moves=count)
    return Counter(map(world.owners().get, names))


arriving = pytest.mark.parametrize("how", ["while it is stopped", "faster than it writes", "one by one"])
on_threads_or_not = pytest.mark.parametrize(
    "environment", [{}, {"largest_inline": 0}], ids=["inline", "on threads"]
)


@arriving
@on_threads_or_not
@simulated(spread_by=("zone",))
async def test_a_new_pool_is_shared_evenly_beside_drift_that_is_tolerated(world, how, environment):
    world.environment = environment
    world.add_schedulers("a", "b")
    world.add_nodes(1015, owners="a")
    world.add_nodes(985, owners="b")
    assert await arrive(world, how, 500, zone="b") == {"a": 250, "b": 250}


@arriving
@on_threads_or_not
@pytest.mark.parametrize(("pinned", "expected"), [(200, {"a": 50, "b": 50}), (400, {"b": 100})])
@simulated(spread_by=("zone",))
async def test_totals_come_before_pools_where_pins_keep_both_from_being_even(
    world, how, environment, pinned, expected
):
    world.environment = environment
    world.add_schedulers("a", "b")
    for name in world.add_nodes(pinned, owners="a"):
        world.annotate(NODES, name, keys.PIN, "a")
    world.add_nodes(200, owners="b", zone="b")
    got = await arrive(world, how, 100, zone="b")
    assert all(abs(got[name] - expected.get(name, 0)) <= 1 for name in "ab")


@arriving
@simulated(spread_by=("zone",))
async def test_totals_stay_within_the_tolerance_though_the_pool_is_short_of_one_scheduler(world, how):
    world.add_schedulers("a", "b")
    world.add_nodes(20, owners="aaabb", zone="east")
    world.add_nodes(20, owners="aabbb", zone="west")
    assert await arrive(world, how, 4, zone="east") == {"a": 2, "b": 2}


@simulated()
async def test_a_plan_that_single_placements_overtake_still_follows_the_scores(world):
    class Prefers:
        async def reads(self, schedulers):
            return Reads(labels=["zone"])

        async def score(self, node, scheduler):
            return float(node.labels["zone"] == scheduler.name)

    world.registry.plugins["Prefers"], world.environment = Prefers, {"largest_inline": 0}
    world.add_schedulers(*"abcd")
    world.start()
    await world.rest()
    world.set_faults(write_time=0.5)
    wanted = {name: zone for zone in "abcd" for name in world.add_nodes(250, zone=zone)}
    await world.rest()
    assert world.sizes() == dict.fromkeys("abcd", 250)
    assert len(wanted.items() & world.owners().items()) > 900


@simulated(spread_by=("zone",), max_moves_per_second=2)
async def test_schedulers_that_swap_relabelled_nodes_move_no_others(world):
    """Each gives and gets nodes of one pool in one plan, and must not look full before it has given."""

    def label(name, *, gpu):
        world.api.patch(NODES, name, {"metadata": {"labels": {"gpu": "yes" if gpu else "no"}}})

    world.add_schedulers(*"abcd")
    for name in "ab":
        world.set_spec(name, nodeSelector={"matchLabels": {"gpu": "yes"}})
    nodes = {(owner, zone): world.add_nodes(6, owner, zone) for owner in "abcd" for zone in "vwxyz"}
    for name, owner in world.owners().items():
        label(name, gpu=owner in "ab")
    world.start()
    await world.rest()

    for owner, zone in ["ax", "cv", "bz", "ax", "ay", "dy", "dv", "bz"]:
        label(nodes[owner, zone].pop(), gpu=owner not in "ab")
    await world.rest()

    check_still(world, since=0, moves=8)
