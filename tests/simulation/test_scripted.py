"""Behaviour that takes minutes or exact timing to show, scripted on virtual time."""

from asyncio import sleep

import pytest

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.runtime.timing import now
from shuffler.units import NodeCount
from tests.simulation.api import Refusal, merge
from tests.simulation.promises import check_fair, check_still, seconds
from tests.simulation.world import CNRS, HEARTBEAT_LEASES, NODES, ROSTER, owner_of, simulated


async def revive_in_turn(world, names):
    for name in names:
        world.silent.discard(name)
        world.beat(name)
        await sleep(20)
    await world.rest()


@simulated()
async def test_a_lease_watch_that_is_reset_every_minute_does_not_keep_a_dead_scheduler_alive(world):
    world.set_faults(watch_lifetime={HEARTBEAT_LEASES: 55})
    await world.start_with(20, "ab", "lease")
    world.silent.add("b")
    await world.until(lambda: world.sizes() == {"a": 20}, within=125)


@pytest.mark.parametrize(("source", "kind"), [("lease", HEARTBEAT_LEASES), ("status", ROSTER)])
@simulated()
async def test_watches_that_keep_expiring_do_not_keep_a_dead_scheduler_alive(world, source, kind):
    """A proxy cuts each watch before its first bookmark, and meanwhile the server forgets its version."""
    world.set_faults(watch_lifetime={kind: 25})
    await world.start_with(20, "ab", source)
    world.silent.add("b")
    for _ in range(125):
        world.add(CNRS, f"noise-{world.api.version}")
        world.api.compact()
        await sleep(1)
    assert world.sizes() == {"a": 20}


@simulated(rebalance_delay=30)
async def test_a_scheduler_that_returns_just_after_its_timeout_waits_for_the_whole_delay(world):
    await world.start_with(20, "ab", "status")
    world.silent.add("b")
    await world.until(lambda: world.sizes() == {"a": 20})
    await sleep(15)
    world.silent.clear()
    world.beat("b")
    await sleep(29)
    assert world.sizes() == {"a": 20}
    await world.until(lambda: world.sizes() == {"a": 10, "b": 10}, within=5)
    assert "b is back" in world.writes()[-1].after["metadata"]["annotations"][keys.LAST_MOVE]


@simulated(max_moves_per_second=0.2)
async def test_an_outage_that_interrupts_a_join_costs_no_extra_move(world):
    await world.start_with(100, "abcd", "status")
    world.add_schedulers("e", source="status")
    world.silent.update("abcde")
    await sleep(400)
    assert 0 < world.sizes()["e"] < 20
    await revive_in_turn(world, "eabcd")
    check_fair(world, exact=True)
    check_still(world, since=0, moves=20)


@simulated(rebalance_delay=90)
async def test_an_outage_while_a_join_waits_for_the_delay_costs_no_extra_move(world):
    await world.start_with(100, "abcd", "status")
    world.add_schedulers("e", source="status")
    world.silent.update("abcde")
    await sleep(400)
    assert not world.writes()
    await revive_in_turn(world, "eabcd")
    check_fair(world, exact=True)
    check_still(world, since=0, moves=20)


@simulated()
async def test_a_newcomer_that_beats_first_after_an_outage_costs_no_extra_move(world):
    await world.start_with(100, "abcd", "status")
    world.silent.update("abcd")
    await sleep(400)
    world.add_schedulers("e", source="status")
    await revive_in_turn(world, "eabcd")
    check_fair(world, exact=True)
    check_still(world, since=0, moves=20)


@simulated()
async def test_a_write_that_a_mutating_webhook_undoes_is_retried(world):
    world.api.admission = lambda _, after: (
        merge(after, {"metadata": {"annotations": {keys.OWNER: None}}}) if owner_of(after) else after
    )
    world.add_schedulers("a")
    world.add_nodes(5)
    world.start()
    await sleep(30)
    assert world.sizes() == {None: 5}
    assert 5 < len(world.writes()) < 50
    world.api.admission = None
    await world.until(lambda: world.sizes() == {"a": 5}, within=60)


@simulated()
async def test_nodes_that_admission_refuses_are_replaced_by_others(world):
    refused = set()

    def refuse_some(before, after):
        if owner_of(after) and after["metadata"]["name"].endswith(("0", "5")):
            refused.add(after["metadata"]["name"])
            raise Refusal(422, "denied by policy")
        return after

    await world.start_with(99, "ab")
    world.api.admission = refuse_some
    world.add_schedulers("c")
    await world.until(lambda: world.sizes() == dict.fromkeys("abc", 33), within=60)
    assert refused
    check_still(world, since=0, moves=33)


@pytest.mark.parametrize("after", [2, 5, 8])
@simulated()
async def test_a_join_while_slow_writes_are_in_flight_ends_within_one_node(world, after):
    await world.start_with(500, "abcd")
    world.set_faults(write_time=1.5)
    world.add_schedulers("e")
    await sleep(after)
    assert world.sizes().get("e", 0) < 100
    world.add_schedulers("f", "g")
    await sleep(3)
    world.set_faults()
    await world.rest()
    check_fair(world, exact=True)


@simulated()
async def test_deleting_an_unknown_scheduler_does_not_delay_its_expiry(world):
    await world.start_with(20, "ab", "status")
    world.beat("b")
    world.silent.add("b")
    await sleep(110)
    assert world.leader().shuffler.state.states["b"] is SchedulerState.UNKNOWN
    world.delete_scheduler("b")
    await sleep(9)
    assert not world.writes()
    await world.until(lambda: world.sizes() == {"a": 20}, within=4)


@simulated(rebalance_delay=60)
async def test_a_failover_honours_the_rebalance_delay(world):
    await world.start_with(30, "ab")
    world.start()
    await sleep(100)
    joined = now()
    world.add_schedulers("c")
    await sleep(5)
    world.leader().stop()
    await world.until(lambda: world.sizes() == dict.fromkeys("abc", 10), within=70)
    assert seconds(world.writes(kinds=[NODES])[0]) >= joined + 60


@simulated(tolerance=NodeCount.parse("1"))
async def test_the_first_beat_that_a_new_leader_hears_from_an_empty_scheduler_is_no_join(world):
    world.add_schedulers(*"abc", source="status")
    world.add_nodes(3, owners="aab")
    world.start(skew=3600)
    await world.rest()
    assert not world.writes()


@simulated()
async def test_a_failed_write_is_not_retried_once_the_old_owner_is_back(world):
    await world.start_with(10, "ab")
    world.set_faults(lost_request=1, only="/nodes/")
    world.delete_scheduler("b")
    await sleep(10)
    world.add_schedulers("b")
    await sleep(5)
    world.set_faults()
    await world.rest()
    assert not world.writes()


@simulated()
async def test_nodes_whose_failed_writes_were_called_off_can_still_move_for_fairness(world):
    await world.start_with(4, "ab")
    world.set_faults(lost_request=1, only="/nodes/")
    world.delete_scheduler("b")
    await sleep(10)
    world.add_schedulers("b")
    await sleep(5)
    world.set_faults()
    world.add_schedulers("c", "d")
    await world.until(lambda: world.sizes() == dict.fromkeys("abcd", 1), within=120)


@simulated()
async def test_an_orphan_whose_failed_move_was_called_off_is_placed_by_the_next_plan(world):
    world.add_schedulers("a", "b", source="status")
    world.add_nodes(4)
    world.start()
    await world.rest()
    world.set_faults(busy=1, only="nodes")
    world.delete_scheduler("a")
    await sleep(5)
    world.silent.add("b")
    await sleep(world.settings.scheduler_timeout)
    world.set_faults()
    world.silent.remove("b")
    await world.rest()
    assert world.sizes() == {"b": 4}
