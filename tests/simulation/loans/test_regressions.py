"""Faults that the simulation has found in loans, each brought about step by step."""

from asyncio import sleep

import pytest

from shuffler.controllers.loans import controller
from shuffler.units import NodeCount
from tests.simulation.loans.promises import SWEEP
from tests.simulation.loans.room import HOST
from tests.simulation.loans.stage import grouped
from tests.simulation.loans.test_obstacles import AllBut
from tests.simulation.loans.test_returns import lend
from tests.simulation.loans.test_trials import SLOW
from tests.simulation.ordeal import edited, slow_plans
from tests.simulation.schedulers import UNSCHEDULABLE


@pytest.mark.parametrize("allowed", ["b-0", "b-9"])
@grouped()
async def test_every_node_is_tried_before_one_whose_loan_has_been_denied(group, allowed):
    group.world.registry.plugins["AllBut"] = lambda: AllBut("permit", allowed)
    await group.start_full(a=1, b=16)
    assert await group.bound(group.add_pods("a"), within=120) == [allowed]


@grouped()
async def test_a_loan_that_has_lost_its_pod_ends_though_no_plan_can_be_made(group):
    await group.start_full(a=1, b=1)
    group.add_member("restless", group=None, nodeSelector={"matchLabels": {"zone": "none"}})
    await group.world.rest()
    pods = group.add_pods("a")
    await group.releasing()
    with edited(group.world, "restless", 0.25):
        group.delete_pods(pods)
        await group.world.until(lambda: not group.world.handoffs(), within=SWEEP, what="the handoff to end")
        await group.stays_still(SWEEP)
    await group.stays_still(SWEEP)
    assert not group.moves()


@grouped()
async def test_loans_that_lose_their_room_in_one_burst_back_a_workload_off_once(group):
    await group.start_full(a=1, b=8)
    pods = await group.add_marked("a")
    for count in range(8):
        await group.lent(count + 1)
        group.fill(*(node for node in group.loans() if not group.room.bound[node]))
    await sleep(SWEEP + 10)
    group.add_node("new", "b")
    group.members.idle.clear()
    assert await group.bound(pods, within=SWEEP) == ["new"]


@pytest.mark.parametrize(
    ("hopeless", "other"), [("a", "b"), ("a", "c"), ("b", "c")], ids=["lender", "third", "at home"]
)
@grouped(max_unavailable=NodeCount.parse("100%"))
async def test_hopeless_workloads_do_not_take_turns_on_the_room_that_a_newer_pod_needs(
    group, hopeless, other
):
    await group.start_full(a=1, b=2, c=1)
    group.fill("c-0")
    group.members.accepts = lambda pod, node: pod.app == "web"
    for _ in range(40):
        group.add_pods(hopeless)
    await sleep(10)
    await group.bound(group.add_pods(other, app="web"), within=300)


@pytest.mark.parametrize("fate", ["is deleted", "drains", "leaves the group"])
@grouped()
async def test_a_node_goes_home_after_a_pause_in_which_its_borrower(group, fate):
    await lend(group, a=1, b=1, c=4)
    group.world.pause("moves")
    await sleep(5)
    if fate == "is deleted":
        group.world.delete_scheduler("a")
    else:
        group.world.set_spec("a", **({"weight": 0} if fate == "drains" else {"group": None}))
    await sleep(10)
    assert group.loans()
    group.world.pause(None)
    await group.no_loans(within=15)
    assert group.world.owners()["b-0"] == "b"


@grouped()
async def test_a_leader_that_was_frozen_in_a_plan_takes_no_long_rest_after_it(group):
    group.world.environment = slow_plans(1)
    await group.start_full(a=1, b=1)
    group.add_pods("a")
    await sleep(1)
    (leader := group.world.leader()).freeze()
    await sleep(100)
    leader.thaw()
    await group.lent(within=SWEEP)


GANG = {"scheduling.x-k8s.io/pod-group": "gang"}


@grouped()
async def test_a_gang_on_trial_keeps_its_own_nodes_and_borrows_the_rest(group):
    await group.start(a=4, b=4)
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "gang"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    await add_gang(group, 6, cpu=1, affinity=affinity)
    await group.lent(2)
    await group.stays_still(30)
    assert len(group.loans()) == 2


@grouped(drain_delay=5)
async def test_a_gang_whose_loans_take_longer_than_a_sweep_gets_them_all(group):
    await group.start(a=20, b=20)
    await add_gang(group, 38)
    await group.lent(18, within=200)
    assert group.metric("loans_total", result="aborted") == 0


@grouped()
async def test_a_gang_that_has_waited_for_its_quorum_starts_afresh(group):
    await group.start(a=4, b=4)
    await add_gang(group, 1)
    await sleep(1000)
    await add_gang(group, 5)
    await group.world.until(lambda: group.world.sizes()["a"] >= 6, within=15)


@grouped()
async def test_a_gang_is_lent_a_node_though_one_pod_wants_to_be_near_another_that_is_pending(group):
    await group.start_full(a=1, b=1)
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "launcher"}}}
    await add_gang(
        group, 1, cpu=1, affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    )
    await add_gang(group, 1, cpu=1, app="launcher")
    assert await group.lent() == ["b-0"]


async def add_gang(group, count, app="gang", **options):
    """Its scheduler marks all of it, as it does for want of a quorum, and binds none."""
    group.members.accepts = lambda pod, node: False
    return await group.add_marked("a", count, app=app, labels=GANG, **options)


@grouped(**SLOW)
async def test_a_hopeless_gang_does_not_borrow_all_its_nodes_again_and_again(group, monkeypatch):
    monkeypatch.setattr(controller, "_TICK", 30)
    await group.start_full(a=1, b=16)
    await add_gang(group, 16)
    await sleep(2 * 3600)
    assert len(group.moves()) == 2 * 16


@grouped(**SLOW)
async def test_a_hopeless_workload_is_remembered_when_its_pods_are_replaced(group, monkeypatch):
    monkeypatch.setattr(controller, "_TICK", 30)
    await group.start_full(a=1, b=12)
    group.members.accepts = lambda pod, node: False
    for _ in range(10):
        pods = group.add_pods("a", 10, app="hopeless")
        await sleep(350)
        group.delete_pods(pods)
        await sleep(10)
    assert len(group.moves()) <= 2 * (10 + 5 + 3)  # One round, the budget, and an hour's refunds.


@grouped(**SLOW, loan_duration=1)
async def test_a_trial_whose_pod_finds_room_at_home_costs_nothing(group):
    await group.start(a=6, b=6)
    fillers = group.fill(*(f"a-{number}" for number in range(6)))
    for filler in fillers:
        group.members.accepts = lambda pod, node: node.startswith("a-")
        pods = group.add_apart("a", 1)
        await group.lent()
        node = group.nodes_of([filler])[0]
        group.delete_pods([filler])
        assert await group.bound(pods) == [node]
        group.fill(node, cpu=3)
        await group.no_loans(within=90)


@grouped()
async def test_a_pod_that_may_preempt_does_not_wait_for_a_node_that_is_held(group):
    await group.start(a=1, b=2)
    group.fill("a-0", priority=10)
    group.fill("b-0")
    group.members.idle.add("b")
    [holder] = group.add_pods("b", cpu=1)
    group.patch_pod(holder, {"status": {**UNSCHEDULABLE["status"], "nominatedNodeName": "b-1"}})
    group.add_pods("a", priority=10)
    assert await group.lent() == ["b-0"]


@pytest.mark.parametrize(("rivals", "priority", "waits"), [(10, 0, True), (9, 0, False), (10, 1, False)])
@grouped()
async def test_a_node_for_a_choosy_pod_waits_a_while_for_pods_that_could_go_anywhere(
    group, rivals, priority, waits
):
    await group.start_full(a=1, b=3)
    await group.add_marked("a", nodeSelector={HOST: "b-0"}, priority=priority, preemptionPolicy="Never")
    group.add_pods("a", rivals, cpu=1)
    if waits:
        await group.stays_still(25)
    assert await group.lent(within=15) == ["b-0"]


@grouped(**SLOW)
async def test_a_gang_that_is_never_bound_gives_back_the_only_node_that_it_could_try(group):
    await group.start_full(a=1, b=1)
    await add_gang(group, 2, cpu=1)
    await group.lent()
    await group.no_loans(within=400)


@grouped()
async def test_a_gang_that_is_never_bound_keeps_no_node_from_another_member(group):
    await group.start(a=1, b=1)
    group.fill("b-0")
    await add_gang(group, 2, cpu=1)
    await group.add_marked("b", cpu=1)
    assert await group.lent(within=60) == ["a-0"]


@grouped()
async def test_a_small_pod_of_a_gang_leaves_the_large_node_to_the_large_one(group):
    await group.start_full(a=1, b=2)
    group.fill("b-1", cpu=3)
    await add_gang(group, 1, cpu=1, app="launcher")
    await add_gang(group, 1, cpu=4, app="worker")
    await group.lent(2)


@grouped()
async def test_a_pod_that_could_go_anywhere_is_not_lent_the_only_node_of_another(group):
    await group.start_full(a=1, b=2)
    await group.add_marked("a")
    await group.add_marked("a", nodeSelector={HOST: "b-1"})
    await group.lent(2)
