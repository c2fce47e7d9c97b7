"""Which pods a drain waits for, and for how long, on virtual time."""

from asyncio import sleep

import pytest

from shuffler.units import NodeCount
from tests.controllers.handoff.stage import ends_with, join, reaches, results, steps
from tests.simulation.promises import seconds
from tests.simulation.schedulers import PODS, UNSCHEDULABLE
from tests.simulation.world import simulated


async def begin_drain(world, **options):
    since = await join(world, "Drain", "Drain", **options)
    await reaches(world, "Releasing")
    return since


def duration(world, since):
    first, *_, last = world.writes(since)
    return seconds(last) - seconds(first)


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": {"schedulingGates": [{"name": "example.com/quota"}]}},
        {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
        {"spec": {"nodeName": "node-0"}},
        {"spec": {"schedulerName": "another"}},
    ],
    ids=["gated", "terminating", "bound", "another scheduler's"],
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


@simulated()
async def test_an_unmarked_pod_under_the_scheduler_name_forces_it_after_the_timeout(world):
    world.schedulers.add_pod("profile")
    since = await join(world, "Drain", "Drain")
    world.set_spec("old", schedulerName="profile")
    await ends_with(world, old=1, new=1)
    assert 32 <= duration(world, since) < 34
    assert results(world) == {"forced": 1}


@simulated()
async def test_pods_that_cannot_be_read_abort_it(world):
    world.set_faults(busy=1, only="pods")
    since = await begin_drain(world)
    await sleep(200)
    assert steps(world, since)[:2] == [("old", None, "Releasing"), ("old", "old", None)]
    assert (world.sizes(), results(world).keys()) == ({"old": 2}, {"timeout"})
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
async def test_one_read_serves_a_whole_batch_and_none_is_made_outside_a_drain(world):
    await begin_drain(world, nodes=100)
    await ends_with(world, old=50, new=50)
    await sleep(300)
    (request,) = world.api.requests[PODS]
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
