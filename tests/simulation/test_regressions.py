"""Rare coincidences of faults, each brought about step by step and judged from what the API stores."""

import json
from asyncio import sleep

import pytest

from shuffler.api import keys
from shuffler.units import NodeCount
from tests.partitions.handoff.stage import (
    ACKNOWLEDGE,
    ends_with,
    join,
    most_releasing,
    reaches,
    steps,
)
from tests.simulation.schedulers import annotations_of, handoff_of, label_of
from tests.simulation.world import HEARTBEAT_LEASES, NODES, ROSTER, owner_of, simulated


def labels(world):
    return [label_of(body) for body in world.api.objects[NODES].values()]


@simulated()
async def test_a_move_whose_owner_is_deleted_before_its_handoff_begins_is_recorded_as_that(world):
    """One node is to move for fairness, but every write that would make it Releasing is lost."""
    since = await join(world, old=ACKNOWLEDGE, new="Labelled")
    world.set_faults(lost_request=1, only="/nodes/")
    await sleep(10)
    world.delete_scheduler("old")
    await sleep(10)
    assert not world.writes(since)

    world.set_faults()
    await world.until(lambda: world.sizes() == {"new": 2})

    records = [json.loads(annotations_of(write.after)[keys.LAST_MOVE]) for write in world.writes(since)]
    assert [record["reason"] for record in records] == ["InactiveScheduler"] * 2
    await ends_with(world, new=2)


@pytest.mark.parametrize("status", [429, 403])
@simulated()
async def test_a_release_whose_reply_is_lost_counts_as_unavailable_though_its_retry_is_refused(world, status):
    """Neither a reply nor the watch shows that the write has landed. A refusal says that a retry has not."""

    def refuse_retries(change):
        if handoff_of(change.after):
            world.set_faults(busy=1, busy_statuses=(status,), only=f"/nodes/{change.name}")

    await join(world, old="Drain", new="Labelled", nodes=4)
    world.set_faults(lost_reply=1, silent_watch=1, only="/nodes")
    world.api.observers.append(refuse_retries)
    await reaches(world, "Releasing")
    world.api.observers.remove(refuse_retries)
    await sleep(world.settings.watch_timeout / 2)

    world.set_faults()
    await world.until(lambda: world.sizes() == {"old": 2, "new": 2})

    assert most_releasing(world.writes()) == 1
    await ends_with(world, old=2, new=2)


@pytest.mark.parametrize("old", ["Drain", ACKNOWLEDGE])
@simulated(drain_delay=10)
async def test_a_target_that_turns_to_acknowledge_during_the_release_is_asked_first(world, old):
    world.schedulers.delays["old"] = 10
    await join(world, old, new="Labelled")
    await reaches(world, "Releasing")
    since = world.api.version

    world.set_spec("new", handoff="Acknowledge")
    await world.until(lambda: "new" in world.sizes())

    assert ("old", "old", "Offered") in steps(world, since)
    commit = world.writes()[-1]
    assert annotations_of(commit.before)[keys.RESERVED] == handoff_of(commit.before)["id"]
    await ends_with(world, old=1, new=1)


@simulated()
async def test_a_scheduler_that_is_recreated_without_label_nodes_loses_its_labels(world):
    """It is deleted while Unknown, so its nodes keep their owner and their label until it is back."""
    world.modes["a"] = "Labelled"
    world.add_schedulers("a", "b", source="status")
    world.add_nodes(2, owners="ab")
    world.start()
    await world.rest()
    world.beat("a")
    world.silent.add("a")
    await sleep(world.settings.scheduler_timeout / 2 + 10)
    world.delete_scheduler("a")
    await sleep(10)
    assert labels(world) == ["a", None]

    world.modes["a"] = "Immediate"
    world.add_schedulers("a", source="status")

    await world.until(lambda: labels(world) == [None, None], within=10, what="the label to go")
    await ends_with(world, a=1, b=1)


@simulated()
async def test_a_scheduler_that_joins_while_every_watch_goes_silent_gets_its_share(world):
    """Each watch opens and then delivers nothing, so only a list can show the newcomer."""
    world.add_schedulers("a")
    world.add_nodes(4)
    world.start()
    await world.rest()

    world.set_faults(silent_watch=1, only=ROSTER)
    world.add_schedulers("b")

    await world.until(lambda: world.sizes() == {"a": 2, "b": 2}, within=2 * world.settings.watch_timeout + 10)


@pytest.mark.parametrize(("source", "kind"), [("lease", HEARTBEAT_LEASES), ("status", ROSTER)])
@simulated(scheduler_timeout=20)
async def test_an_old_beat_that_only_a_list_shows_gets_a_dead_scheduler_no_nodes(world, source, kind):
    """The watch goes silent at the last beat. When it is given up, its version has expired."""
    world.add_schedulers("a")
    world.add_schedulers("b", source=source)
    world.add_nodes(4, owners="ab")
    world.start()
    await world.rest()
    world.silent.add("b")
    await world.until(lambda: world.sizes() == {"a": 4})
    await world.rest()
    since = world.api.version

    world.set_faults(silent_watch=1, only=kind)
    world.beat("b")
    world.set_faults()
    world.api.compact()
    await sleep(2 * world.settings.watch_timeout)

    assert not world.writes(since)
    world.silent.remove("b")
    await world.until(lambda: world.sizes() == {"a": 2, "b": 2}, within=20)


@pytest.mark.parametrize("source", ["lease", "status"])
@pytest.mark.parametrize("absence", ["frozen", "cut off"])
@simulated(scheduler_timeout=20, watch_timeout=20)
async def test_old_beats_that_a_watch_brings_after_a_long_gap_get_a_dead_scheduler_no_nodes(
    world, source, absence
):
    world.add_schedulers("a")
    world.add_schedulers("b", source=source)
    world.add_nodes(4, owners="ab")
    replica = world.start()
    await world.rest()

    replica.freeze() if absence == "frozen" else replica.link.connect(False)
    await sleep(12)
    world.silent.add("b")
    await sleep(300)
    world.add_nodes(4)
    since = world.api.version
    replica.thaw() if absence == "frozen" else replica.link.connect(True)
    await world.until(lambda: world.sizes() == {"a": 8})

    assert {owner_of(write.after) for write in world.writes(since)} == {"a"}
    world.silent.remove("b")
    await world.until(lambda: world.sizes() == {"a": 4, "b": 4}, within=20)


@simulated(tolerance=NodeCount.parse("2"))
async def test_schedulers_that_a_new_leader_finds_deleted_cost_no_move_when_they_return(world):
    """Gödel's dispatcher deletes them in an outage, which may also have ended the leader's term."""
    world.add_nodes(15, owners="aaaaaabbbbccccc")
    world.start()
    await sleep(10)
    for name in "abc":
        world.add_schedulers(name, source="status")
        await sleep(5)
    await world.rest()
    assert not world.writes()
