"""Whole handoffs on virtual time: each pairing, and all that can happen in the middle of one."""

import json
import math
from asyncio import sleep

import pytest

from shuffler.api import keys
from shuffler.units import NodeCount
from tests.partitions.handoff.stage import (
    ACKNOWLEDGE,
    SLOW_ELECTION,
    duration,
    ends_with,
    held_in,
    join,
    most_releasing,
    reaches,
    results,
    steps,
)
from tests.simulation.promises import seconds
from tests.simulation.schedulers import PODS, annotations_of
from tests.simulation.world import NM_NODES, NODES, owner_of, simulated

MODES = ["Labelled", "Drain", ACKNOWLEDGE]
RESTORED, MOVED = ("old", "old", None), ("new", "new", None)
in_each_phase = pytest.mark.parametrize("phase", ["Offered", "Releasing"])


def answer_for(phase):
    return keys.RESERVED if phase == "Offered" else keys.RELEASED


@pytest.mark.parametrize("old", MODES)
@pytest.mark.parametrize("new", MODES)
@simulated()
async def test_each_pairing_goes_through_the_phases_that_it_needs(world, old, new):
    since = await join(world, old, new)
    await ends_with(world, old=1, new=1)
    phases = [("old", "old", "Offered")] * (new == ACKNOWLEDGE)
    phases += [("old", None, "Releasing")] * (old != "Labelled")
    assert steps(world, since) == [*phases, MOVED]
    assert results(world) == ({"committed": 1} if phases else {})
    assert bool(world.api.requests[PODS]) == (old == "Drain")


@simulated()
async def test_an_nm_node_alone_moves_in_one_write_and_gets_no_label(world):
    for name in "pq":
        world.add(NM_NODES, name)
    since = await join(world, nodes=0)
    await ends_with(world, old=1, new=1)
    assert steps(world, since) == [("new", None, None)]


@in_each_phase
@pytest.mark.parametrize("standby", [False, True])
@simulated(rebalance_delay=5)
async def test_the_next_leader_resumes_the_same_handoff(world, phase, standby):
    node = await held_in(world, phase)
    leader, handoffs, since = world.leader(), world.handoffs(), world.api.version
    if standby:
        world.start()
        await sleep(10)
    leader.kill()
    if not standby:
        world.start()
    await world.until(world.leader)
    await sleep(20)
    assert world.handoffs() == handoffs
    world.schedulers.cooperate()
    world.annotate(NODES, node, answer_for(phase), handoffs[node]["id"])
    await ends_with(world, old=1, new=1)
    assert {write.name for write in world.writes(since)} == {node}
    assert results(world) == {"committed": 1}


@in_each_phase
@pytest.mark.parametrize("who", ["old", "new"])
@simulated(handoff_timeout=1000)
async def test_a_scheduler_that_turns_unknown_aborts_it_and_one_that_dies_loses_all(world, phase, who):
    await held_in(world, phase, source="status")
    since = world.api.version
    world.beat(who)
    world.silent.add(who)
    await sleep(110)
    assert steps(world, since) == [RESTORED]
    assert results(world) == {"aborted": 1}
    await ends_with(world, **{"new" if who == "old" else "old": 2})


@in_each_phase
@pytest.mark.parametrize(("who", "heir"), [("old", "new"), ("new", "old")])
@simulated(handoff_timeout=1000)
async def test_deleting_either_scheduler_ends_it_at_once(world, phase, who, heir):
    await held_in(world, phase)
    world.delete_scheduler(who)
    await world.until(lambda: not world.handoffs(), within=3)
    await ends_with(world, **{heir: 2})


@in_each_phase
@simulated()
async def test_a_handoff_cut_short_by_the_loss_of_its_source_is_recorded_as_that(world, phase):
    node = await held_in(world, phase)
    world.delete_scheduler("old")
    await ends_with(world, new=2)
    last_move = json.loads(annotations_of(world.api.get(NODES, node))[keys.LAST_MOVE])
    assert last_move["reason"] == "InactiveScheduler"


@in_each_phase
@simulated(handoff_timeout=1000)
async def test_a_deleted_node_frees_its_place_in_the_budget(world, phase):
    node = await held_in(world, phase, nodes=7)
    world.schedulers.cooperate()
    world.api.delete(NODES, node)
    for name, handoff in world.handoffs().items():
        world.annotate(NODES, name, keys.RESERVED, handoff["id"])
    await ends_with(world, old=3, new=3)


@in_each_phase
@pytest.mark.parametrize("mode", ["moves", "all"])
@simulated()
async def test_a_pause_aborts_it_until_the_resume(world, phase, mode):
    await held_in(world, phase)
    since = world.api.version
    world.pause(mode)
    await world.until(lambda: not world.handoffs(), within=3)
    world.schedulers.cooperate()
    await sleep(100)
    assert steps(world, since) == [RESTORED]
    world.pause(None)
    await ends_with(world, old=1, new=1)
    assert results(world) == {"aborted": 1, "committed": 1}


@in_each_phase
@simulated()
async def test_an_answer_with_another_id_is_ignored_and_the_timeout_aborts(world, phase):
    node = await held_in(world, phase)
    begun, since = world.writes()[-1], world.api.version
    for answer in sorted(set(keys.ANSWERS) - annotations_of(world.api.objects[NODES][node]).keys()):
        world.annotate(NODES, node, answer, "another")
    world.schedulers.cooperate()
    await ends_with(world, old=1, new=1)
    abort = world.writes(since)[0]
    assert steps(world, since)[0] == RESTORED
    assert not annotations_of(abort.after).keys() & {keys.HANDOFF, *keys.ANSWERS}
    assert 30 <= seconds(abort) - seconds(begun) < 32
    assert results(world) == {"timeout": 1, "committed": 1}


@simulated()
async def test_a_release_written_before_it_was_asked_for_does_not_count(world):
    node = await held_in(world, "Offered")
    world.schedulers.mute.add("old")
    for answer in (keys.RELEASED, keys.RESERVED):
        world.annotate(NODES, node, answer, world.handoffs()[node]["id"])
    await sleep(20)
    assert world.handoffs()[node]["phase"] == "Releasing"


def record(**fields):
    return json.dumps({"id": "1", "from": "old", "to": "new", "phase": "Releasing"} | fields)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "garbage",
    [
        *("", "{", "null", "[]", "{}", pytest.param("[" * 5000, id="deep")),
        *(record(phase="Done"), record(id=""), record(to="old"), record(to="nobody"), record(to="")),
        record(**{"from": "nobody"}),
    ],
)
@simulated()
async def test_garbage_in_the_annotation_is_removed_and_moves_nothing(world, garbage, restart):
    await join(world)
    await world.rest()
    since = world.api.version
    if restart:
        world.leader().stop()
        world.start()
    world.schedulers.mute.add("old")
    (node,) = (name for name, owner in world.owners().items() if owner == "old")
    world.annotate(NODES, node, keys.HANDOFF, garbage)
    await ends_with(world, old=1, new=1)
    assert steps(world, since) == [RESTORED]


@pytest.mark.parametrize(("limit", "most"), [("10%", 4), ("1%", 1), ("7", 7)])
def test_no_more_than_max_unavailable_is_releasing(limit, most):
    @simulated(max_unavailable=NodeCount.parse(limit))
    async def script(world):
        since = await join(world, "Drain", nodes=40)
        await ends_with(world, old=20, new=20)
        assert most_releasing(world.writes(since)) == most

    script()


@simulated()
async def test_batches_do_not_shrink_with_the_partition(world):
    await join(world, "Drain", nodes=200)
    await ends_with(world, old=100, new=100)
    await sleep(120)
    since = world.api.version
    world.set_spec("old", weight=0)
    await ends_with(world, new=200)
    assert most_releasing(world.writes(since)) == 10  # Of 100 nodes. The earlier 200 are forgotten.
    assert duration(world, since) < 10 * 1.5 * world.settings.drain_delay


@simulated()
async def test_handoffs_under_way_count_in_the_next_plan(world):
    world.schedulers.delays["old"] = 10
    since = await join(world, new="Drain", nodes=12)
    await reaches(world, "Releasing")
    world.add_schedulers("third")
    await ends_with(world, old=4, new=4, third=4)
    assert sum(owner != "old" for owner, _, _ in steps(world, since)) == 8


@simulated()
async def test_undoing_a_change_calls_off_the_offers_that_wait_for_budget(world):
    world.modes |= {"old": "Drain", "new": ACKNOWLEDGE}
    world.add_schedulers("old", "new")
    world.set_spec("old", weight=9)
    world.add_nodes(100)
    world.start()
    await ends_with(world, old=90, new=10)
    since = world.api.version

    world.set_spec("old", weight=1)
    await world.until(lambda: len(world.handoffs()) == 40)
    releasing = sum(handoff["phase"] == "Releasing" for handoff in world.handoffs().values())
    world.set_spec("old", weight=9)
    await ends_with(world, old=90, new=10)

    assert releasing == 9
    assert (
        sum(owner_of(write.before) != owner_of(write.after) for write in world.writes(since)) == 2 * releasing
    )


@pytest.mark.parametrize("temper", ["refusing", "mute"])
@simulated()
async def test_the_replans_that_an_unwilling_scheduler_causes_do_not_hold_up_a_drain(world, temper):
    world.modes |= dict.fromkeys(["a", "b", "slow", "unwilling"], ACKNOWLEDGE)
    world.add_schedulers("a", "b")
    world.add_nodes(300, owners="ab")
    world.start()
    await world.rest()
    world.schedulers.delays["slow"] = 15
    getattr(world.schedulers, temper).add("unwilling")
    world.add_schedulers("slow", "unwilling")
    world.set_spec("a", weight=0)
    await world.until(lambda: "a" not in world.sizes(), within=90)


@simulated(**SLOW_ELECTION)
async def test_an_old_refusal_in_a_rebalance_does_not_steer_a_node_whose_owner_is_deleted(world):
    world.modes |= {"new": ACKNOWLEDGE}
    world.add_schedulers("a", "b")
    world.add_nodes(24, owners="ab")
    world.start()
    await world.rest()
    world.schedulers.refusing.add("new")
    world.add_schedulers("new")
    await sleep(600)
    world.schedulers.cooperate()
    await world.until(lambda: world.sizes() == {"a": 8, "b": 8, "new": 8}, within=900)
    await world.rest()
    since = world.api.version

    world.delete_scheduler("a")
    await ends_with(world, b=12, new=12)

    assert len(world.writes(since)) == 8


@pytest.mark.parametrize(("temper", "who"), [("refusing", "new"), ("mute", "new"), ("mute", "old")])
@simulated(**SLOW_ELECTION)
async def test_a_scheduler_that_never_agrees_is_asked_ever_less_until_it_does(world, temper, who):
    getattr(world.schedulers, temper).add(who)
    await join(world, nodes=20)
    await sleep(1800)
    since = world.api.version
    await sleep(1200)
    assert 0 < len(world.writes(since)) <= 9
    assert world.sizes() == {"old": 20}
    assert results(world).keys() == {"refused" if temper == "refusing" else "timeout"}
    world.schedulers.cooperate()
    await world.until(lambda: "new" in world.sizes(), within=700)
    await world.until(lambda: world.sizes() == {"old": 10, "new": 10}, within=30)


@pytest.mark.parametrize("temper", ["refusing", "mute"])
@simulated()
async def test_a_draining_owner_empties_though_one_scheduler_takes_nothing(world, temper):
    getattr(world.schedulers, temper).add("new")
    await join(world, nodes=20)
    world.add_schedulers("willing")
    world.set_spec("old", weight=0)
    await world.until(lambda: world.sizes() == {"willing": 20}, within=180)


@simulated()
async def test_nodes_without_a_live_owner_do_not_wait_for_a_scheduler_that_refuses(world):
    world.schedulers.refusing.add("new")
    await join(world, nodes=10)
    await sleep(60)
    world.add_schedulers("willing")
    world.delete_scheduler("old")
    world.add_nodes(4)
    await world.until(lambda: world.sizes().keys() <= {"new", "willing"}, within=3)


@pytest.mark.parametrize("rate", [100, math.inf])
def test_a_node_whose_only_taker_is_backing_off_is_left_alone_meanwhile(rate):
    @simulated(max_moves_per_second=rate)
    async def script(world):
        world.schedulers.refusing.add("new")
        await join(world, nodes=4)
        world.set_spec("old", weight=0)
        await sleep(600)
        sample = world.leader().shuffler.metrics.registry.get_sample_value
        assert sample("workqueue_work_duration_seconds_count", {"name": "nodes"}) < 200

    script()
