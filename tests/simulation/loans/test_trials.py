"""Pods that fit their partition by our count, and still wait."""

from asyncio import sleep
from itertools import pairwise

import pytest

from shuffler.controllers.loans import controller
from shuffler.units import NodeCount
from tests.simulation.loans.promises import LENT, SWEEP
from tests.simulation.loans.room import HOST
from tests.simulation.loans.stage import grouped

ALL_AT_ONCE = NodeCount.parse("100%")
HOUR = 3600
SLOW = {"leader_elect_retry_period": 8, "scheduler_timeout": 600}  # Fewer requests in a simulated hour.


def rounds(group):
    """How many nodes were lent together, each time."""
    sizes = []
    for before, time in pairwise([-1e9, *(move.time for move in group.moves() if move.reason == LENT)]):
        sizes += [0] * (time - before > 2)
        sizes[-1] += 1
    return sizes


@grouped(max_unavailable=ALL_AT_ONCE)
async def test_trials_double_with_each_node_that_succeeds(group):
    await group.start(a=1, b=20)
    await group.bound(group.add_apart("a", 16), within=180)
    assert rounds(group) == [1, 2, 8, 4]


@grouped()
async def test_a_trial_takes_a_node_without_the_pods_that_its_pod_avoids(group):
    await group.start(a=1, b=6)
    group.fill("b-3", cpu=2)
    for node in ("a-0", "b-0", "b-1", "b-2", "b-4", "b-5"):
        group.fill(node, cpu=1, app="web")
    assert await group.bound(group.add_apart("a", 1, app="web")) == ["b-3"]
    assert len(group.moves()) == 1


@grouped()
async def test_a_pod_with_room_at_home_gets_a_trial_only_after_a_sweep(group):
    await group.start(a=1, b=2)
    group.members.accepts = lambda pod, node: node != "a-0"
    pods = group.add_pods("a")
    await group.stays_still(SWEEP - 1)
    await group.bound(pods)
    assert len(group.moves()) == 1


@grouped(**SLOW)
async def test_a_failed_trial_is_followed_by_another_node(group):
    await group.start(a=1, b=3)
    group.members.accepts = lambda pod, node: len(group.moves()) > 2 and node == group.moves()[2].node
    await group.bound(group.add_apart("a", 1), within=600)
    assert len({move.node for move in group.moves()}) == len(group.moves()) == 3
    assert group.metric("loans_total", result="failed") == 2


@grouped(**SLOW, loan_duration=1)
async def test_a_workload_whose_room_keeps_going_to_other_pods_backs_off(group):
    await group.start_full(a=1, b=1)
    await group.add_marked("a")
    for _ in range(5):
        newcomers = group.fill(*await group.lent(within=300))
        await group.no_loans(within=60)
        group.delete_pods(newcomers)
    gaps = [after - before for before, after in pairwise(m.time for m in group.moves() if m.reason == LENT)]
    for gap, backoff in zip(gaps, (0, 60, 120, 240), strict=True):
        assert SWEEP + backoff * 0.75 <= gap <= SWEEP + backoff + 20


@pytest.mark.parametrize(("workloads", "size", "at_home"), [(100, 10, 1), (20, 5, 0)])
@grouped(**SLOW, max_unavailable=ALL_AT_ONCE)
async def test_hopeless_pods_cost_one_round_and_then_a_few_moves_an_hour_and_stop_no_other_loan(
    group, monkeypatch, workloads, size, at_home
):
    """Those without room at home cannot be told from other pods until they have had a node."""
    monkeypatch.setattr(controller, "_TICK", 180)  # Or most of the test's time goes into idle plans.
    await group.start(a=1, b=10)
    group.fill("a-0", cpu=4 - at_home)
    group.members.accepts = lambda pod, node: pod.app == "web"
    for _ in range(workloads):
        group.add_pods("a", size, cpu=1)
    await sleep(HOUR)
    first, *later = rounds(group)
    assert (first, sum(later) <= 5 + 3) == (10, True)  # The budget, and an hour's refunds.
    await group.bound(group.add_pods("a", 3, app="web"))


@grouped(**SLOW, loan_duration=60)
async def test_a_loan_whose_room_goes_to_a_new_pod_backs_off_and_costs_the_group_nothing(group):
    await group.start_full(a=1, b=12)
    for number in range(6):
        waiting = await group.add_marked("a", nodeSelector={HOST: f"b-{number}"})
        await group.world.until(lambda node=f"b-{number}": node in group.loans(), within=10)
        group.fill(f"b-{number}")
        await sleep(SWEEP + 5)
        group.delete_pods(waiting)
    assert group.metric("loans_total", result="failed") == 6
    group.members.idle.clear()
    await group.bound(group.add_apart("a", 1))
