"""Nodes that nobody can use do not wait for plans that are slow, or that keep being interrupted."""

import logging
from asyncio import sleep

import pytest

from shuffler.api import keys
from tests.partitions.handoff.stage import ends_with, join, reaches
from tests.simulation.ordeal import beating_late, edited, slow_plans
from tests.simulation.promises import check_placed, check_still
from tests.simulation.schedulers import label_of
from tests.simulation.world import NM_NODES, NODES, simulated


async def with_slow_plans(world, seconds=8):
    world.environment = slow_plans(seconds)
    await world.start_with(120, "abc", "status")


@simulated(scheduler_timeout=9)
async def test_nodes_without_a_live_owner_do_not_wait_for_plans_that_keep_being_interrupted(world, caplog):
    await with_slow_plans(world)
    with beating_late(world, "c", 8.9), caplog.at_level(logging.DEBUG, "shuffler"):
        await sleep(30)
        caplog.clear()
        world.delete_scheduler("b")
        world.add_nodes(1)
        await world.until(lambda: world.sizes().keys() == {"a", "c"}, within=5)
    assert "placing goes on without one" in caplog.text


@pytest.mark.parametrize("period", [0.1, 0.5, 1, 4.5])
@pytest.mark.parametrize("seconds", [0, 8])
@simulated()
async def test_nodes_are_placed_while_a_scheduler_is_edited_without_end(world, seconds, period):
    await with_slow_plans(world, seconds)
    world.set_faults(write_time=0.5)
    with edited(world, "c", period):
        await sleep(3)
        world.delete_scheduler("b")
        world.add_nodes(1)
        await check_placed(world)


@simulated()
async def test_a_scheduler_that_is_recreated_keeps_its_nodes_though_plans_are_overdue(world):
    await with_slow_plans(world)
    with edited(world, "c", 4.5):
        await sleep(20)
        world.delete_scheduler("b")
        await sleep(world.settings.settle / 2)
        world.add_schedulers("b", source="status")
        await sleep(20)
    assert not world.writes()


@simulated()
async def test_a_handoff_ends_though_plans_keep_being_interrupted(world):
    world.environment = slow_plans(8)
    await join(world, "Drain", "Drain", nodes=4)
    await reaches(world, "Releasing")
    with edited(world, "new", 1.5):
        await world.until(lambda: not world.handoffs(), within=10)


@simulated(scheduler_timeout=6)
async def test_a_spell_of_unknown_that_is_over_does_not_cost_a_plan(world):
    """No plan ever sees 8 s without one."""
    await with_slow_plans(world)
    with beating_late(world, "c", 3.3):
        world.add_schedulers("d")
        await world.until(lambda: world.sizes() == dict.fromkeys("abcd", 30), within=120)
    check_still(world, since=0, moves=30)


@simulated()
async def test_a_slow_plan_that_placements_overtake_still_ends_exact(world):
    await with_slow_plans(world)
    world.delete_scheduler("b")
    world.add_schedulers("d", "e")
    await world.until(lambda: "b" not in world.sizes(), within=5)
    await world.rest()
    assert world.sizes() == dict.fromkeys("acde", 30)
    check_still(world, since=0, moves=60)


@simulated()
async def test_a_node_that_needs_a_repair_gets_it_though_plans_keep_being_interrupted(world):
    world.modes = dict.fromkeys("abc", "Drain")
    await with_slow_plans(world)
    world.add(NM_NODES, "late", "a")
    with edited(world, "c", 4.5):
        await sleep(10)
        world.add(NODES, "late")
        world.api.patch(NODES, "node-0", {"metadata": {"labels": {keys.LABEL: None}}})
        await sleep(1)
        assert [label_of(world.api.get(NODES, name)) for name in ("late", "node-0")] == ["a", "a"]


@simulated(drain_delay=10)
async def test_a_move_that_is_given_up_during_a_slow_plan_is_replaced(world):
    world.environment = slow_plans(8)
    await join(world, "Drain", "Drain", nodes=4)
    await world.until(world.handoffs)
    world.set_spec("new", handoff="Drain")
    await sleep(4)
    world.schedulers.add_pod("old", {"status": {"nominatedNodeName": next(iter(world.handoffs()))}})
    await ends_with(world, old=2, new=2)


def add_nodes_that_only_a_plan_shares_well(world):
    """One by one, `a` would get half of the only nodes that `b` may take."""
    world.environment = slow_plans(3)
    world.add_schedulers("a", "b")
    world.set_spec("b", nodeSelector={"matchLabels": {"zone": "gpu"}})
    world.add_nodes(20, zone="gpu")
    world.add_nodes(20, zone="cpu")


@simulated()
async def test_a_cold_start_waits_for_its_slow_plan_and_writes_each_node_once(world):
    add_nodes_that_only_a_plan_shares_well(world)
    world.start()
    await world.rest()
    assert (world.sizes(), len(world.writes())) == ({"a": 20, "b": 20}, 40)


@simulated(dry_run=True)
async def test_a_dry_run_with_slow_plans_comes_to_an_end(world, caplog):
    add_nodes_that_only_a_plan_shares_well(world)
    world.start()
    await sleep(60)
    world.set_spec("a", weight=2)
    await sleep(300)
    with caplog.at_level(logging.INFO, "shuffler"):
        caplog.clear()
        await sleep(600)
    assert "Would write" not in caplog.text


@simulated(settle=30)
async def test_a_change_just_after_a_plan_gets_its_settle_time(world):
    await world.start_with(300, "abc")
    world.set_faults(write_time=1)
    world.delete_scheduler("c")
    await sleep(30.5)
    world.add_schedulers("d")
    await sleep(2)
    since = world.api.version
    await sleep(25)
    assert "c" in world.sizes()
    assert not world.writes(since)
