"""Which pods a drain waits for, and for how long, on virtual time."""

from asyncio import sleep

import pytest

from shuffler.units import NodeCount
from tests.partitions.handoff.stage import (
    SLOW_ELECTION,
    begin_drain,
    duration,
    ends_with,
    join,
    logged,
    results,
    steps,
)
from tests.simulation.promises import seconds
from tests.simulation.schedulers import PODS, UNSCHEDULABLE
from tests.simulation.world import simulated

GIVEN_UP = [("old", None, "Releasing"), ("old", "old", None)]


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": {"schedulingGates": [{"name": "example.com/quota"}]}},
        {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
        {"spec": {"nodeName": "node-0"}},
        {"spec": {"schedulerName": "another"}},
        {"metadata": {"namespace": "team"}, "spec": {"resourceClaims": [{"resourceClaimName": "missing"}]}},
    ],
    ids=["gated", "terminating", "bound", "another scheduler's", "its ResourceClaim is missing"],
)
@simulated()
async def test_a_pod_that_cannot_be_in_the_backlog_is_not_waited_for(world, fields):
    world.schedulers.add_pod("old", fields)
    since = await begin_drain(world)
    await ends_with(world, old=1, new=1)
    assert 2 <= duration(world, since) < 2.5


@pytest.mark.parametrize("fields", [None, UNSCHEDULABLE], ids=["unmarked", "marked unschedulable"])
@simulated()
async def test_a_backlog_is_waited_out_for_as_long_as_it_shrinks(world, fields):
    world.api.longest_page = 7
    since = await begin_drain(world)
    for second in range(1, 51):
        world.schedulers.add_pod("old", fields, bound_after=second)
    await ends_with(world, old=1, new=1)
    assert 52 <= duration(world, since) < 56
    assert results(world) == {"committed": 1}


@simulated()
async def test_pods_that_stay_unschedulable_cost_one_more_delay(world):
    world.schedulers.add_pod("old", UNSCHEDULABLE)
    since = await begin_drain(world)
    await ends_with(world, old=1, new=1)
    assert 4 <= duration(world, since) < 5.5
    assert results(world) == {"committed": 1}


@simulated()
async def test_pods_that_come_after_the_label_has_gone_are_not_waited_for(world):
    world.schedulers.add_pod("old", UNSCHEDULABLE)
    since = await begin_drain(world)
    await sleep(2.5)
    world.schedulers.add_pod("old")
    await ends_with(world, old=1, new=1)
    assert duration(world, since) < 5.5


@simulated(**SLOW_ELECTION)
async def test_an_unmarked_pod_under_the_scheduler_name_aborts_it_until_that_is_bound(world, caplog):
    caplog.set_level("DEBUG", "shuffler")  # A warning that another test has just caused is not repeated.
    world.schedulers.add_pod("profile", bound_after=300)
    since = await join(world, "Drain", "Drain")
    world.set_spec("old", schedulerName="profile")
    await sleep(290)
    assert (world.sizes(), results(world).keys()) == ({"old": 2}, {"timeout"})
    assert 32 <= seconds(world.writes(since)[1]) - seconds(world.writes(since)[0]) < 34
    assert logged(caplog, "pod") == {"pod-0"}
    await ends_with(world, old=1, new=1)


@simulated(**SLOW_ELECTION)
async def test_it_is_forced_past_a_pod_that_stays_untried_for_longer_than_permit_can_last(world):
    world.schedulers.add_pod("old")
    since = await begin_drain(world)
    await world.until(lambda: "new" in world.sizes(), within=1600)
    assert duration(world, since) >= 15 * 60
    assert results(world).keys() == {"timeout", "forced"}
    await ends_with(world, old=1, new=1)


@pytest.mark.parametrize(("fields", "pause"), [(None, 20), (UNSCHEDULABLE, 1)], ids=["unmarked", "marked"])
@simulated()
async def test_a_trickle_of_binds_aborts_it_in_the_end(world, fields, pause):
    for second in range(pause, 340, pause):
        world.schedulers.add_pod("old", fields, bound_after=second)
    since = await begin_drain(world)
    await world.until(lambda: len(world.writes(since)) > 1)
    assert steps(world, since)[:2] == GIVEN_UP
    assert 300 <= duration(world, since) < 310
    await ends_with(world, old=1, new=1)


@simulated()
async def test_a_mark_that_comes_and_goes_aborts_it_in_the_end(world):
    world.schedulers.add_pod("old")
    since = await begin_drain(world)
    for fields in [UNSCHEDULABLE, {"status": None}] * 110:
        world.api.patch(PODS, "pod-0", fields)
        await sleep(1.5)
    assert steps(world, since)[:2] == GIVEN_UP


@simulated(max_unavailable=NodeCount.parse("100%"), max_moves_per_second=0.5)
async def test_no_node_waits_for_those_that_join_the_drain_after_it(world):
    world.schedulers.add_pod("old", UNSCHEDULABLE)
    since = await begin_drain(world, nodes=40)
    await ends_with(world, old=20, new=20)
    assert max(duration(world, since, write.name) for write in world.writes(since)) < 7


@simulated()
async def test_no_label_is_taken_off_while_pods_cannot_be_read(world):
    world.set_faults(busy=1, only="pods")
    since = await join(world, "Drain", "Drain")
    await sleep(200)
    assert (steps(world, since), results(world).keys()) == ([], {"timeout"})
    world.set_faults()
    await ends_with(world, old=1, new=1)


@pytest.mark.parametrize("fault", ["busy", "lost_request", "slow"])
@simulated()
async def test_pods_that_can_no_longer_be_read_abort_it(world, fault):
    since = await begin_drain(world)
    world.api.longest_page = 1  # So that a slow list takes minutes, though no request times out.
    for _ in range(100):
        world.schedulers.add_pod("old", UNSCHEDULABLE)
    world.set_faults(**{fault: 1}, only="pods")
    await sleep(65)
    assert steps(world, since) == GIVEN_UP
    assert results(world).keys() == {"timeout"}
    world.set_faults()
    await ends_with(world, old=1, new=1)


@simulated()
async def test_the_next_leader_waits_for_the_backlog_too(world):
    since = await begin_drain(world)
    world.schedulers.add_pod("old", bound_after=40)
    world.leader().kill()
    world.start()
    await ends_with(world, old=1, new=1)
    assert steps(world, since) == [("old", None, "Releasing"), ("new", "new", None)]
    assert duration(world, since) >= 42


@simulated(max_unavailable=NodeCount.parse("100%"))
async def test_each_read_serves_a_whole_batch_and_none_is_made_outside_a_drain(world):
    await begin_drain(world, nodes=100)
    await ends_with(world, old=50, new=50)
    request, *others = world.api.requests[PODS]
    await sleep(300)
    assert len(world.api.requests[PODS]) == len(others) + 1 <= 4
    assert not [collection for collection in world.api.requests if "claims" in collection]
    assert request.method == "GET"
    assert request.params["fieldSelector"] == "spec.schedulerName=old,spec.nodeName="
    assert int(request.params["limit"]) > 0
    assert all(watch.collection != PODS for watch in world.api.watches)


@simulated()
async def test_a_drain_that_is_aborted_stops_reading_pods(world):
    world.schedulers.add_pod("old")
    await begin_drain(world)
    await sleep(5)
    world.pause("moves")
    await sleep(5)
    reads = len(world.api.requests[PODS])
    await sleep(60)
    assert len(world.api.requests[PODS]) == reads > 0
