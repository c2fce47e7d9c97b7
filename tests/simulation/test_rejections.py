"""A rejected write leaves no node out of use, holds up no other, and costs no move."""

from asyncio import sleep

import pytest

from shuffler.units import NodeCount
from tests.partitions.handoff.stage import ACKNOWLEDGE, ends_with, join, most_releasing, reaches
from tests.simulation.api import Refusal
from tests.simulation.ordeal import REJECTIONS, edited, reject_owners
from tests.simulation.promises import check_still
from tests.simulation.schedulers import handoff_of, label_of
from tests.simulation.world import CNRS, NODES, owner_of, simulated


def reject_node_writes(before, after):
    if owner_of(before):
        raise Refusal(*REJECTIONS["webhook down"])
    return after


def moves(world):
    return [write for write in world.writes() if owner_of(write.before) != owner_of(write.after)]


@pytest.mark.parametrize("mode", ["Drain", ACKNOWLEDGE])
@pytest.mark.parametrize(
    "how",
    [*REJECTIONS.values(), None, (500, "etcdserver: unwell")],
    ids=[*REJECTIONS, "undone", "failing"],
)
@simulated()
async def test_nodes_whose_commit_is_rejected_go_back_into_service_and_the_others_move(world, mode, how):
    world.modes = dict.fromkeys("abc", mode)
    stuck = (await world.start_with(30, "ab"))[:12:2]
    reject_owners(world, lambda node, _: node in stuck, how)

    world.set_spec("a", weight=0)
    await world.until(lambda: world.sizes() == {"a": 6, "b": 24} and not world.handoffs())
    world.add_schedulers("c")
    await world.until(lambda: world.sizes() == {"a": 6, "b": 12, "c": 12})
    await sleep(120)

    since = world.api.version
    await sleep(600)
    assert not world.writes(since)
    assert {label_of(world.api.get(NODES, name)) for name in stuck} == {"a"}
    assert world.balanced("a")["reason"] == "WritesRejected"
    assert all(name in world.balanced("a")["message"] for name in stuck)

    world.api.admission = None
    await world.until(lambda: world.balanced("a")["status"] == "True")
    assert world.sizes() == {"b": 15, "c": 15}
    check_still(world, since, 6)


@simulated()
async def test_another_node_moves_for_fairness_in_place_of_one_whose_commit_is_rejected(world):
    await join(world, "Drain", "Drain", nodes=4)
    stuck = await reaches(world, "Releasing")
    reject_owners(world, lambda node, _: node == stuck)
    await ends_with(world, old=2, new=2)
    assert world.owners()[stuck] == "old"


@pytest.mark.parametrize("lasting", [False, True], ids=["briefly", "for good"])
@simulated(max_unavailable=NodeCount.parse("1"))
async def test_an_offer_that_has_long_waited_for_the_budget_is_given_up_only_if_errors_last(world, lasting):
    errors = []

    def fail_to_release(before, after):
        name = after["metadata"]["name"]
        if name == waiting and handoff_of(after).get("phase") == "Releasing" and (lasting or len(errors) < 3):
            errors.append(name)
            raise Refusal(500, "etcdserver: unwell")
        return after

    world.schedulers.delays["old"] = 0.7 * world.settings.handoff_timeout
    since = await join(world, ACKNOWLEDGE, ACKNOWLEDGE, nodes=8)
    await sleep(1.2 * world.settings.handoff_timeout)
    waiting = min(name for name, each in world.handoffs().items() if each["phase"] == "Offered")
    world.api.admission = fail_to_release
    await ends_with(world, old=4, new=4)

    assert len(errors) >= 3
    assert world.owners()[waiting] == ("old" if lasting else "new")
    if not lasting:
        check_still(world, since, 4)


@simulated()
async def test_a_node_that_admits_no_write_at_all_keeps_its_slot_and_is_named(world):
    """It really is out of use, and the next might end the same way."""

    await join(world, "Drain", "Drain", nodes=4)
    stuck = await reaches(world, "Releasing")
    world.api.admission = reject_node_writes
    await sleep(300)
    assert list(world.handoffs()) == [stuck]
    assert f"Writes to {stuck} keep being rejected" in world.balanced("old")["message"]

    world.api.admission = None
    await ends_with(world, old=2, new=2)


@simulated()
async def test_a_node_that_may_not_go_to_one_scheduler_goes_to_another(world):
    world.add_schedulers("a", "b")
    world.add_nodes(6)
    reject_owners(world, lambda _, owner: owner == "a")
    world.start()
    await world.until(lambda: world.sizes() == {"b": 6}, within=10)


@simulated(concurrency=2)
async def test_new_nodes_whose_writes_hang_do_not_starve_those_of_a_dead_scheduler(world):
    await world.start_with(10, "ab")
    world.set_faults(write_time=10, only="/nodes/slow")
    reject_owners(world, lambda node, _: node.startswith("slow"))
    for number in range(20):
        world.add(NODES, f"slow-{number}")
    await sleep(600)

    world.delete_scheduler("b")

    await world.until(lambda: world.sizes() == {"a": 10, None: 20}, within=15)


@pytest.mark.parametrize("mode", ["Immediate", "Drain"])
@pytest.mark.parametrize("seconds", [3, 5, 120])
@simulated(max_unavailable=NodeCount.parse("2"))
async def test_an_outage_of_admission_costs_no_move_and_no_more_nodes_out_of_use(world, mode, seconds):
    world.modes = dict.fromkeys("abc", mode)
    await world.start_with(40, "ab")
    world.set_faults(write_time=0.2)
    world.api.admission = reject_node_writes
    world.set_spec("a", weight=0)
    world.add_schedulers("c")
    await sleep(seconds)

    world.api.admission = None
    await world.until(lambda: world.balanced("a")["status"] == "True")

    assert (world.sizes(), len(moves(world))) == ({"b": 20, "c": 20}, 20)
    assert most_releasing(world.writes()) <= 2


@pytest.mark.parametrize("mode", ["Drain", ACKNOWLEDGE])
@simulated()
async def test_a_cnr_that_cannot_be_written_does_not_hold_up_its_nodes_handoff(world, mode):
    def admit(before, after):
        if after["metadata"].get("labels", {}).get("zone") == "cnr":
            raise Refusal(403, "forbidden")
        return after

    world.modes = dict.fromkeys("ab", mode)
    names = await world.start_with(6, "ab")
    world.api.admission = admit
    for name in names:
        world.add(CNRS, name, zone="cnr")
    await sleep(10)
    since = world.api.version

    world.set_spec("a", weight=0)

    await world.until(lambda: world.sizes() == {"b": 6}, within=120)
    check_still(world, since, 3)


@simulated()
async def test_a_rejected_node_that_may_stay_after_all_is_reported_no_longer(world):
    stuck, *_ = await world.start_with(10, "ab")
    reject_owners(world, lambda node, _: node == stuck)
    world.set_spec("a", weight=0)
    await sleep(300)
    assert world.balanced("a")["reason"] == "WritesRejected"

    world.set_spec("a", weight=None)

    await ends_with(world, a=5, b=5)


@simulated()
async def test_another_node_moves_in_place_of_one_whose_rejections_are_slow(world):
    def is_the_first(node, _):
        tried.append(node)
        return node == tried[0]

    tried = []
    await world.start_with(10, "a")
    reject_owners(world, is_the_first)
    world.set_faults(write_time=3)
    world.add_schedulers("b")
    await ends_with(world, a=5, b=5)


@simulated()
async def test_a_node_whose_commit_is_rejected_loses_its_label_once_however_often_it_is_planned(world):
    world.modes = dict.fromkeys("ab", "Drain")
    names = await world.start_with(10, "a")
    since = world.api.version
    reject_owners(world, lambda *_: True)
    world.add_schedulers("b")
    with edited(world, "b", 60):
        await sleep(600)
    assert sorted(write.name for write in world.writes(since) if not label_of(write.after)) == names


@simulated()
async def test_a_rejected_label_that_is_wanted_no_more_is_reported_no_longer(world):
    world.add_schedulers("a", spec={"labelNodes": False})
    world.add_nodes(2, "a")
    world.start()
    await world.rest()
    world.api.admission = reject_node_writes
    world.set_spec("a", labelNodes=True)
    await sleep(900)  # The backoff is at its longest.
    assert world.balanced("a")["reason"] == "WritesRejected"

    world.set_spec("a", labelNodes=False)

    await world.until(lambda: world.balanced("a")["status"] == "True", within=10)
