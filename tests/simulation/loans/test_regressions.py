"""Faults that the simulation has found in loans, each brought about step by step."""

from asyncio import sleep

import pytest

from shuffler.units import NodeCount
from tests.simulation.loans.promises import SWEEP
from tests.simulation.loans.stage import grouped
from tests.simulation.loans.test_obstacles import AllBut
from tests.simulation.loans.test_returns import lend
from tests.simulation.ordeal import edited, slow_plans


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
