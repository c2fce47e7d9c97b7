"""Which pods get a node, and which node they get."""

from asyncio import sleep
from datetime import datetime, timedelta

import pytest

from shuffler.api import keys
from shuffler.runtime.timing import now
from shuffler.units import NodeCount
from tests.simulation.loans.promises import LENT, RETURNED, SWEEP
from tests.simulation.loans.room import HOST
from tests.simulation.loans.stage import grouped, volumes_of
from tests.simulation.schedulers import UNSCHEDULABLE, handoff_of
from tests.simulation.world import NODES

GANG = {"scheduling.x-k8s.io/pod-group": "training"}
MODES = ("Drain", "Acknowledge")


@pytest.mark.parametrize("lender", MODES)
@pytest.mark.parametrize("borrower", MODES)
@grouped(loan_duration=60)
async def test_a_node_is_lent_for_a_pod_and_goes_home_with_the_pod_on_it(group, borrower, lender):
    group.world.modes |= {"a": borrower, "b": lender}
    await group.start_full(a=1, b=1)
    began, [pod] = now(), group.add_pods("a")
    await group.lent()
    loan, [lent] = group.loans()["b-0"], group.moves()
    assert lent.time - began <= 2 * group.world.settings.drain_delay + 2
    assert (loan["home"], loan["pod"]) == ("b", pod)
    assert datetime.fromisoformat(loan["until"]) - datetime.fromisoformat(loan["since"]) == timedelta(
        seconds=60
    )
    assert {handoff_of(write.after).get("pod") for write in group.world.writes()} == {pod, None}

    await group.no_loans(within=70)
    assert group.trips() == [("b-0", "a", LENT), ("b-0", "b", RETURNED)]
    assert group.moves()[1].time - lent.time >= 59
    assert group.nodes_of([pod]) == ["b-0"]
    await group.stays_still(60)


@pytest.mark.parametrize(("priority", "served"), [(0, "older"), (1, "newer")])
@grouped()
async def test_the_one_free_node_goes_by_priority_and_then_by_age(group, priority, served):
    group.world.pause("moves")
    await group.start_full(newer=1, older=1, lender=1)
    group.fill("older-0")
    group.add_pods("older")
    await sleep(5)
    group.add_pods("newer", priority=priority, preemptionPolicy="Never")
    await sleep(5)
    group.world.pause(None)
    await sleep(2 * SWEEP)
    assert group.trips() == [("lender-0", served, LENT)]


@grouped()
async def test_one_node_serves_as_many_pods_as_it_has_room_for(group):
    await group.start_full(a=1, b=4)
    pods = [key for _ in range(4) for key in group.add_pods("a", 2, cpu=1)]
    assert len(set(await group.bound(pods))) == 2
    await sleep(SWEEP)
    assert len(group.moves()) == 2


@grouped(max_unavailable=NodeCount.parse("2"))
async def test_rounds_follow_each_other_without_waiting_for_the_borrower(group):
    await group.start_full(a=1, b=8)
    await group.add_marked("a", 6)
    await group.lent(6, within=20)
    await group.stays_still(15)


@grouped()
async def test_a_gang_gets_all_its_loans_or_none(group):
    await group.start_full(a=1, b=3)
    in_the_way = group.fill("b-0")
    gang = group.add_pods("a", 3, labels=GANG)
    await group.stays_still(2 * SWEEP)
    group.delete_pods(in_the_way)
    assert sorted(await group.bound(gang, within=90)) == ["b-0", "b-1", "b-2"]


@grouped()
async def test_a_gang_that_lacks_room_does_not_keep_it_from_a_later_pod(group):
    await group.start_full(a=1, b=2)
    group.add_pods("a", 3, labels=GANG)
    await sleep(5)
    [pod] = await group.add_marked("a")
    await sleep(15)
    assert [loan["pod"] for loan in group.loans().values()] == [pod]


@pytest.mark.parametrize("change", ["filled", "cordoned", "pod deleted"])
@grouped()
async def test_fit_is_checked_again_before_the_commit(group, change):
    await group.start_full(a=1, b=2)
    pods = group.add_pods("a")
    first = await group.releasing()
    if change == "filled":
        group.fill(first, cpu=1)
    elif change == "cordoned":
        group.api.patch(NODES, first, {"spec": {"unschedulable": True}})
    else:
        group.delete_pods(pods)
    await sleep(SWEEP)
    others = [] if change == "pod deleted" else {"b-0", "b-1"} - {first}
    assert group.trips() == [(node, "a", LENT) for node in others]
    assert not group.world.handoffs()
    assert group.metric("loans_total", result="aborted") == 1


@grouped()
async def test_a_pod_that_is_not_demand_or_fits_nowhere_moves_nothing(group):
    await group.start_full(a=1, b=2)
    group.add_member("outsider", group=None, weight=1)
    group.add_node("outsider-0", "outsider", cpus=16)
    group.api.patch(NODES, "b-1", {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
    for options in (
        {"cpu": 5},
        {"nodeSelector": {HOST: "b-1"}},
        {"volumes": volumes_of("missing")},
        {"volumes": group.add_claim("remote")},
        {"volumes": group.add_claim(bound_to="a-0")},
    ):
        await group.add_marked("a", **options)
    gated = group.add_pods("a", schedulingGates=[{"name": "example.com/quota"}])
    _, terminating, nominated = group.add_pods("a", 3)
    group.patch_pod(terminating, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    group.patch_pod(nominated, {"status": {"nominatedNodeName": "a-0"}})
    strangers = group.add_pods("default-scheduler") + group.add_pods("outsider", cpu=17)
    for pod in (*gated, terminating, nominated, *strangers):
        group.patch_pod(pod, UNSCHEDULABLE)
    await group.stays_still(3 * SWEEP)


@grouped()
async def test_a_pod_that_fitted_nowhere_gets_a_node_once_it_does(group):
    await group.start_full(a=1, b=3)
    busy = group.fill("b-0")
    group.api.patch(NODES, "b-1", {"spec": {"unschedulable": True}})
    pods = [key for node in ("b-0", "b-1") for key in group.add_pods("a", nodeSelector={HOST: node})]
    pods += group.add_pods("a", volumes=volumes_of("late"))
    await group.stays_still(SWEEP)
    for count, change in enumerate(
        (
            lambda: group.patch_pod(busy[0], {"status": {"phase": "Succeeded"}}),
            lambda: group.api.patch(NODES, "b-1", {"spec": {"unschedulable": None}}),
            lambda: group.add_claim(bound_to="b-2", name="late"),
        )
    ):
        change()
        await group.lent(count + 1, within=8)
    assert await group.bound(pods) == ["b-0", "b-1", "b-2"]


@grouped()
async def test_a_pod_borrows_a_node_to_preempt_on_only_if_none_has_room(group):
    await group.start(a=1, b=2)
    group.fill("a-0", priority=100)
    group.fill("b-0")
    assert await group.bound(group.add_pods("a", priority=10)) == ["b-1"]
    polite = group.add_pods("a", priority=10, preemptionPolicy="Never")
    await group.stays_still(SWEEP)
    group.delete_pods(polite)
    assert await group.bound(group.add_pods("a", priority=10)) == ["b-0"]
    await sleep(SWEEP)
    assert group.metric("loans_total", result="bound") == 2


@grouped()
async def test_a_pod_with_a_retired_members_name_is_demand_once_that_is_adopted(group):
    await group.start_full(a=1, b=1)
    pods = group.add_pods("retired")
    await group.stays_still(SWEEP)
    group.world.set_spec("a", adopts=["retired"])
    assert await group.bound(pods, within=90) == ["b-0"]


@grouped()
async def test_pins_and_selectors_hold(group):
    group.set_up(a=1, b=2)
    group.add_member("c", weight=1, nodeSelector={"matchLabels": {"zone": "c"}})
    group.add_node("c-0", "c", labels={"zone": "c"})
    group.world.annotate(NODES, "b-0", keys.PIN, "b")
    await group.start()
    group.fill("a-0")
    group.add_pods("a", 3)
    group.add_pods("c", 2)
    await sleep(3 * SWEEP)
    assert group.trips() == [("b-1", "a", LENT)]


@pytest.mark.parametrize("calm", ["b", "c"])
@grouped()
async def test_the_lender_with_the_shortest_backlog_lends(group, calm):
    group.world.modes |= {"b": "Acknowledge", "c": "Acknowledge"}
    await group.start_full(a=1, b=2, c=2)
    group.members.idle |= {"b", "c"}
    for name in "bc":
        group.add_pods(name, 1 if name == calm else 3, cpu=1)
    await group.bound(group.add_pods("a"))
    assert [move.source for move in group.moves()] == [calm]


@grouped()
async def test_a_member_fetches_its_own_node_back_before_it_borrows_another(group):
    await group.start(a=1, b=1, c=1)
    group.fill("a-0", "b-0", cpu=2)
    await group.bound(group.add_pods("a", cpu=1, nodeSelector={HOST: "b-0"}))
    await sleep(SWEEP)
    assert await group.bound(group.add_pods("b", cpu=1)) == ["b-0"]
    assert group.trips() == [("b-0", "a", LENT), ("b-0", "b", LENT)]
    assert not group.loans()


@pytest.mark.parametrize("state", ["Unknown", "Draining", "in another group"])
@grouped(scheduler_timeout=200)
async def test_only_an_active_member_lends(group, state):
    await group.start_full(a=1, b=1)
    if state == "Unknown":
        group.world.silent.add("b")
        await group.world.until(lambda: group.status("b")["state"] == "Unknown")
    elif state == "Draining":
        group.world.set_spec("b", weight=0)
    else:
        group.world.set_spec("b", group="others")
    group.add_pods("a")
    await sleep(SWEEP)
    assert LENT not in [move.reason for move in group.moves()]


def preempt(group, node):
    """Its victim takes ten minutes to go."""
    group.members.grace_period = 600
    group.fill(node, cpu=2)
    return group.add_pods("b", cpu=3, priority=10, nodeSelector={HOST: node})


def provision(group, node):
    group.members.volume_time = 600
    return group.add_pods("b", cpu=1, nodeSelector={HOST: node}, volumes=group.add_claim())


@pytest.mark.parametrize("lender", MODES)
@pytest.mark.parametrize("hold", [preempt, provision])
@grouped()
async def test_a_held_node_is_not_lent_until_its_pod_is_gone(group, hold, lender):
    group.world.modes["b"] = lender
    await group.start_full(a=1, b=1)
    holder = hold(group, "b-0")
    await sleep(2)
    pods = group.add_pods("a", cpu=1)
    await group.stays_still(2 * SWEEP)
    group.delete_pods(holder)
    assert await group.bound(pods) == ["b-0"]


@pytest.mark.parametrize("held", ["b-0", "b-1"])
@pytest.mark.parametrize("hold", [preempt, provision])
@grouped()
async def test_fairness_takes_no_held_node_from_an_acknowledge_member(group, hold, held):
    group.world.modes["b"] = "Acknowledge"
    await group.start(b=2)
    hold(group, held)
    await sleep(2)
    group.add_member("a", weight=2)
    await group.world.until(lambda: group.world.sizes() == {"a": 1, "b": 1}, within=25)
    assert group.world.owners()[held] == "b"


@pytest.mark.parametrize("lender", MODES)
@grouped()
async def test_a_hold_that_shows_during_the_handoff_aborts_the_loan(group, lender):
    group.world.modes["b"] = lender
    group.world.schedulers.delays["b"] = 3
    await group.start_full(a=1, b=2)
    pods = group.add_pods("a", cpu=1)
    held = await group.releasing()
    [holder] = await group.add_marked("b", cpu=5)
    group.patch_pod(holder, {"status": {"nominatedNodeName": held}})
    assert await group.bound(pods) != [held]
    assert held not in [move.node for move in group.moves()]
