"""Schedulers that keep coming and going, or that all go at once, cost few moves and strand no node."""

import logging
from asyncio import sleep

import pytest

from shuffler.api import keys
from tests.simulation.promises import check_fair
from tests.simulation.world import NODES, ROSTER, simulated

TIMEOUT = 120
each_source = pytest.mark.parametrize("source", ["bare", "status", "lease"])


async def come_and_go(world, name, rounds, source="status", **spec):
    """As Gödel's dispatcher and a scheduler with a slow clock do. It is there at the end."""
    for _ in range(rounds):
        world.delete_scheduler(name)
        await sleep(15)
        world.add_schedulers(name, source=source)
        world.set_spec(name, **spec)
        await sleep(15)


def delete_all(world):
    for name in list(world.sources):
        world.delete_scheduler(name)


@each_source
@simulated()
async def test_a_name_that_keeps_being_deleted_gets_no_nodes_until_it_stays(world, source, caplog):
    caplog.set_level(logging.INFO, "shuffler")
    world.skews["d"] = 0 if source == "lease" else -150
    await world.start_with(40, "abcd", source)
    await come_and_go(world, "d", 150, source)  # For longer than a loss is remembered.
    assert len(world.writes()) <= 30
    assert "d" not in world.sizes()
    assert any(
        "d is Unknown" in (cause := str(r.fields)) and "coming and going" in cause for r in caplog.records
    )

    await world.until(lambda: world.sizes() == dict.fromkeys("abcd", 10), within=TIMEOUT + 30)


@pytest.mark.parametrize("source", ["status", "lease"])
@simulated()
async def test_a_name_that_keeps_timing_out_gets_no_nodes_until_it_stays(world, source):
    await world.start_with(40, "abcd", source)
    for _ in range(10):
        world.silent.add("d")
        await sleep(TIMEOUT + 30)
        world.silent.clear()
        await sleep(60)
    assert len(world.writes()) == 30
    await world.until(lambda: world.sizes() == dict.fromkeys("abcd", 10), within=TIMEOUT)


@simulated()
async def test_a_standby_that_takes_over_knows_who_keeps_coming_and_going(world):
    await world.start_with(20, "ab", "status")
    world.start()
    await sleep(10)
    await come_and_go(world, "b", 2)
    since = world.api.version
    world.leader().kill()
    await come_and_go(world, "b", 4)
    assert not world.writes(since)


@simulated()
async def test_a_selector_does_not_bring_nodes_back_to_a_name_that_keeps_coming_and_going(world):
    selector = {"matchLabels": {"zone": "gpu"}}
    await world.start_with(10, "ab", "status")
    world.add_schedulers("c", source="status")
    world.set_spec("c", nodeSelector=selector)
    world.add_nodes(4, owners="c", zone="gpu")
    await come_and_go(world, "c", 10, nodeSelector=selector)
    assert len(world.writes()) == 12
    await world.until(lambda: world.sizes() == {"a": 5, "b": 5, "c": 4}, within=TIMEOUT)


@simulated()
async def test_a_new_node_does_not_wait_for_its_only_taker_to_have_stayed(world):
    await world.start_with(20, "ab", "status")
    await come_and_go(world, "b", 2)
    world.add(NODES, "anybody's")
    await world.until(lambda: world.sizes() == {"a": 21}, within=1)
    await sleep(10)
    assert world.sizes() == {"a": 21}

    world.api.create(NODES, {"metadata": {"name": "pinned", "annotations": {keys.PIN: "b"}}})
    await world.until(lambda: world.owners()["pinned"] == "b", within=5)


@pytest.mark.parametrize(("how", "within"), [("deleted", 5), ("silent", TIMEOUT + 5)])
@simulated()
async def test_the_last_one_left_does_not_have_to_stay_before_it_takes_the_orphans(world, how, within):
    await world.start_with(20, "ab", "status")
    for _ in range(4):
        await world.rest()
        await come_and_go(world, "b", 1)
    assert world.sizes() == {"a": 20}
    (world.delete_scheduler if how == "deleted" else world.silent.add)("a")
    await world.until(lambda: world.sizes() == {"b": 20}, within=within)


@each_source
@pytest.mark.parametrize("apart", [2.5, 35])
@simulated()
async def test_schedulers_that_are_deleted_together_and_return_in_turn_keep_their_nodes(world, source, apart):
    await world.start_with(120, "abcd", source)
    for _ in range(3):
        delete_all(world)
        await sleep(3 * TIMEOUT)
        for name in "cadb":
            world.add_schedulers(name, source=source)
            await sleep(apart)
        await world.rest()
    assert not world.writes()


@pytest.mark.parametrize("restarted", [False, True], ids=["running", "restarted"])
@simulated()
async def test_deleting_the_crd_and_applying_it_again_moves_nothing(world, restarted):
    await world.start_with(122, "abcd", "status")
    world.sources.clear()
    world.api.uninstall(ROSTER)
    await sleep(60)
    if restarted:
        world.leader().stop()
        world.start()
    world.api.absent.remove(ROSTER)
    for name in "dcba":
        world.add_schedulers(name, source="status")
        await sleep(10)
    await world.rest()
    assert not world.writes()


@simulated()
async def test_schedulers_that_are_deleted_together_and_held_by_finalizers_keep_their_nodes(world):
    await world.start_with(30, "abc", "status")
    for name in "abc":
        world.api.patch(ROSTER, name, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    for name in "abc":
        await sleep(10)
        world.delete_scheduler(name)
    for name in "abc":
        world.add_schedulers(name, source="status")
        await sleep(10)
    await world.rest()
    assert not world.writes()


@each_source
@pytest.mark.parametrize("successors", ["wxyz", "abxy"])
@simulated()
async def test_replacing_all_schedulers_ends_within_a_timeout_and_moves_no_node_twice(
    world, source, successors
):
    await world.start_with(120, "abcd", source)
    delete_all(world)
    for name in successors:
        world.add_schedulers(name, source=source)
        await sleep(2.5)
    await world.until(lambda: world.sizes().keys() == set(successors), within=TIMEOUT)
    await world.rest()
    check_fair(world, exact=True)
    assert len(world.writes()) == 30 * len(set(successors) - set("abcd"))


@pytest.mark.parametrize(("old", "new_first"), [("a", False), ("ab", True)], ids=["only-one", "new-first"])
@simulated()
async def test_a_replacement_that_is_no_outage_is_made_at_once(world, old, new_first):
    await world.start_with(20, old, "status")
    if new_first:
        world.add_schedulers("x")
    for name in old:
        world.delete_scheduler(name)
    if not new_first:
        world.add_schedulers("x")
    await world.until(lambda: world.sizes() == {"x": 20}, within=5)


@pytest.mark.parametrize("source", ["status", "lease"])
@pytest.mark.parametrize(
    ("gaps", "warned"),
    [([30] * 10, ["30s"]), ([5] * 10, []), ([3, 600, 3, 600, 3], [])],
    ids=["too-seldom", "often-enough", "outages"],
)
@simulated(scheduler_timeout=12)
async def test_only_beats_that_are_always_too_far_apart_are_warned_about_and_only_once(
    world, source, gaps, warned, caplog
):
    await world.start_with(2, "a", source)
    world.silent.add("a")
    world.beat("a")
    for gap in gaps:
        await sleep(gap)
        world.beat("a")
    assert [r.fields["interval"] for r in caplog.records if "too seldom" in r.message] == warned
