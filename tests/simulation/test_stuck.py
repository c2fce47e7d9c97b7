"""No node stays out of use, and none holds up others, whatever is rejected, slow or flapping."""

import logging
from asyncio import sleep

import pytest

from shuffler.kube.resources import NODE_PARTITIONS
from shuffler.runtime.timing import now
from tests.controllers.handoff.stage import ACKNOWLEDGE, ends_with, join, reaches
from tests.simulation.api import Refusal
from tests.simulation.ordeal import REJECTIONS, beating_late, edited, reject_owners, repeating, slow_plans
from tests.simulation.promises import check_placed, check_still
from tests.simulation.schedulers import label_of
from tests.simulation.world import NODES, owner_of, simulated

PARTITIONS = NODE_PARTITIONS.path()


async def started(world, nodes, owners, **options):
    world.add_schedulers(*owners, **options)
    names = world.add_nodes(nodes, owners)
    world.start()
    await world.rest()
    return names


def condition(world, name):
    return world.api.get(PARTITIONS, name)["status"]["conditions"][0]


@pytest.mark.parametrize("mode", ["Drain", ACKNOWLEDGE])
@pytest.mark.parametrize(
    "how",
    [*REJECTIONS.values(), None, (500, "etcdserver: unwell")],
    ids=[*REJECTIONS, "undone", "failing"],
)
@simulated()
async def test_nodes_whose_commit_is_rejected_go_back_into_service_and_the_others_move(world, mode, how):
    world.modes = dict.fromkeys("abc", mode)
    stuck = (await started(world, 100, "ab"))[:20:2]
    reject_owners(world, lambda node, _: node in stuck, how)

    world.set_spec("a", weight=0)
    await world.until(lambda: world.sizes() == {"a": 10, "b": 90} and not world.handoffs())
    world.add_schedulers("c")
    await world.until(lambda: world.sizes() == {"a": 10, "b": 45, "c": 45})
    await sleep(120)

    since = world.api.version
    await sleep(600)
    assert not world.writes(since)
    assert {label_of(world.api.get(NODES, name)) for name in stuck} == {"a"}
    assert condition(world, "a")["reason"] == "WritesRejected"
    assert all(name in condition(world, "a")["message"] for name in stuck)

    world.api.admission = None
    await world.until(lambda: condition(world, "a")["status"] == "True")
    assert world.sizes() == {"b": 50, "c": 50}
    check_still(world, since, 10)


@simulated()
async def test_another_node_moves_for_fairness_in_place_of_one_whose_commit_is_rejected(world):
    await join(world, "Drain", "Drain", nodes=4)
    stuck = await reaches(world, "Releasing")
    reject_owners(world, lambda node, _: node == stuck)
    await ends_with(world, old=2, new=2)
    assert world.owners()[stuck] == "old"


@simulated()
async def test_a_node_that_admits_no_write_at_all_keeps_its_slot_and_is_named(world):
    """It really is out of use, and the next might end the same way."""

    def reject(before, after):
        if owner_of(before):
            raise Refusal(403, "frozen")
        return after

    await join(world, "Drain", "Drain", nodes=4)
    stuck = await reaches(world, "Releasing")
    world.api.admission = reject
    await sleep(300)
    assert list(world.handoffs()) == [stuck]
    assert f"Writes to {stuck} keep being rejected" in condition(world, "old")["message"]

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
    await started(world, 10, "ab")
    world.set_faults(write_time=10, only="/nodes/slow")
    reject_owners(world, lambda node, _: node.startswith("slow"))
    for number in range(20):
        world.add(NODES, f"slow-{number}")
    await sleep(600)

    world.delete_scheduler("b")

    await world.until(lambda: world.sizes() == {"a": 10, None: 20}, within=15)


async def with_slow_plans(world, seconds=8):
    world.environment = slow_plans(seconds)
    world.add_schedulers("a", "b", "c", source="status")
    world.add_nodes(120, owners="abc")
    world.start()
    await world.rest()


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
async def test_one_more_among_200_schedulers_gets_its_node_partition_at_once(world):
    await started(world, 400, [f"s-{number:03}" for number in range(200)])
    await sleep(30)
    for name in ("t-1", "t-2"):  # The second comes while the first's news is being published.
        world.add_schedulers(name)
        applied = now()
        await world.until(lambda name=name: name in world.api.objects[PARTITIONS])
        assert now() - applied <= 2
        await sleep(2)
    await world.until(lambda: all(condition(world, n)["status"] == "True" for n in world.sources), within=20)


@simulated()
async def test_a_node_partition_that_cannot_be_written_delays_no_other(world):
    def admit(before, after):
        if after["metadata"]["name"] == "a":
            raise Refusal(403, "denied")
        return after

    await started(world, 2, "ab")
    world.api.admission = admit
    with repeating(5, lambda _: world.add_nodes(2)):
        await sleep(302)
        assert world.api.get(PARTITIONS, "b")["status"]["nodes"] == world.sizes()["b"]
    assert len([r for r in world.api.requests[PARTITIONS] if r.path.endswith("/a/status")]) < 20
