"""How long a loan lasts, and how it ends."""

from asyncio import sleep

import pytest

from shuffler.api import keys
from shuffler.runtime.timing import now
from tests.simulation.loans.promises import ABANDONED, LENT, LOAN, RETURNED, SWEEP, check_loans_end
from tests.simulation.loans.room import HOST
from tests.simulation.loans.stage import grouped
from tests.simulation.schedulers import PODS, annotations_of
from tests.simulation.world import NODES


async def lend(group, node="b-0", **sizes):
    """To `a`, whose pod takes one of the node's four CPUs."""
    await group.start_full(**(sizes or {"a": 1, "b": 1}))
    await group.bound(group.add_pods("a", cpu=1, nodeSelector={HOST: node}))
    return group.moves()[0].time


@pytest.mark.parametrize(("others", "sweep"), [(0, SWEEP), (500, SWEEP + 10)])
@grouped(loan_duration=1)
async def test_a_node_stays_for_one_sweep_and_is_judged_after_it(group, others, sweep):
    await group.start_full(a=1, b=1)
    group.add_pods("a", others, cpu=5)
    await group.add_marked("a")
    await group.lent()
    await group.stays_still(sweep - 2)
    assert group.metric("loans_total", result="failed") == 0
    await group.no_loans(within=10)
    assert group.metric("loans_total", result="failed") == 1


@grouped()
async def test_a_node_is_not_lent_onward_within_its_sweep_and_then_keeps_its_first_home(group):
    await group.start_full(a=1, b=1, c=1)
    group.fill("c-0")
    await group.add_marked("a", cpu=1)
    await group.lent()
    [later] = group.add_pods("c", cpu=1, priority=10, preemptionPolicy="Never")
    await group.stays_still(SWEEP - 2)
    group.members.idle.clear()
    await group.bound([later])
    assert [(loan["home"], loan["pod"]) for loan in group.loans().values()] == [("b", later)]
    group.delete_pods(list(group.room.waiting))
    await group.no_loans(within=330)
    assert group.trips()[-1] == ("b-0", "b", RETURNED)


@grouped(loan_duration=100)
async def test_a_node_stays_beyond_its_time_for_a_pod_that_fits_it_until_that_has_failed(group):
    lent = await lend(group)
    loan = group.loans()
    await sleep(lent + 95 - now())
    group.members.accepts = lambda pod, node: False
    group.add_pods("a", cpu=1)
    await group.stays_still(SWEEP - 5)
    assert group.loans() == loan
    await group.no_loans(within=SWEEP)


@grouped(loan_duration=100)
async def test_a_waiting_pod_that_does_not_fit_a_node_does_not_keep_it(group):
    lent = await lend(group)
    group.add_pods("a")
    await group.no_loans(within=lent + 108 - now())


@grouped()
async def test_a_lent_node_counts_for_its_home_when_nodes_are_added(group):
    await group.start_full(a=3, b=3)
    await group.bound(group.add_pods("a", 2))
    since = group.api.version
    group.add_node("new-0")
    group.add_node("new-1")
    await group.no_loans(within=330)
    await group.world.rest()
    assert group.world.sizes() == {"a": 4, "b": 4}
    assert len(group.moves(since)) == 4


@grouped()
async def test_a_plan_for_fairness_takes_a_lent_node_last_and_then_forgets_the_loan(group):
    await lend(group, a=2, b=2)
    group.add_member("c", weight=4)
    await group.world.rest()
    assert (group.world.owners()["b-1"], list(group.loans())) == ("c", ["b-0"])
    group.world.set_spec("c", weight=1000)
    await group.world.rest()
    assert (group.world.sizes(), group.loans()) == ({"c": 4}, {})


@pytest.mark.parametrize("pods", ["current", "forbidden"])
@pytest.mark.parametrize("fate", ["dies", "is deleted", "drains", "leaves the group", "is ruled out"])
@grouped(scheduler_timeout=20)
async def test_a_node_goes_home_at_once_if_its_borrower(group, fate, pods):
    world = group.world
    world.modes["a"] = "Acknowledge"
    await lend(group, a=1, b=1, c=4)
    if pods == "forbidden":
        group.forbid(PODS)
        await sleep(5)
    {
        "dies": lambda: world.silent.add("a"),
        "is deleted": lambda: world.delete_scheduler("a"),
        "drains": lambda: world.set_spec("a", weight=0),
        "leaves the group": lambda: world.set_spec("a", group=None),
        "is ruled out": lambda: world.annotate(NODES, "b-0", keys.PIN, "b"),
    }[fate]()
    await sleep(SWEEP)
    reason = ABANDONED if fate in ("dies", "is deleted") else RETURNED
    assert [trip for trip in group.trips() if trip[0] == "b-0"] == [("b-0", "a", LENT), ("b-0", "b", reason)]


@pytest.mark.parametrize("unknown", ["a", "b"], ids=["borrower", "home"])
@grouped(scheduler_timeout=400, loan_duration=250)
async def test_a_loan_waits_for_a_scheduler_that_is_unknown(group, unknown):
    await lend(group)
    group.world.beat(unknown)
    group.world.silent.add(unknown)
    await group.stays_still(350)
    group.world.silent.clear()
    group.world.beat(unknown)
    await group.no_loans(within=10)
    assert group.trips() == [("b-0", "a", LENT), ("b-0", "b", RETURNED)]


@pytest.mark.parametrize("fate", ["dies", "is deleted", "drains"])
@grouped(scheduler_timeout=20)
async def test_a_loan_is_forgotten_if_its_home(group, fate):
    world = group.world
    await lend(group)
    {
        "dies": lambda: world.silent.add("b"),
        "is deleted": lambda: world.delete_scheduler("b"),
        "drains": lambda: world.set_spec("b", weight=0),
    }[fate]()
    await check_loans_end(group, SWEEP)
    assert group.trips() == [("b-0", "a", LENT)]


@grouped(scheduler_timeout=20)
async def test_the_nodes_of_a_forgotten_loan_are_shared_out_by_the_plan(group):
    await group.start(a=2, b=2, c=2)
    group.fill("a-0", "a-1", "c-0", "c-1")
    await group.bound(group.add_pods("a", 2))
    group.world.silent.add("b")
    await check_loans_end(group, SWEEP)
    await group.world.rest()
    assert (group.world.sizes(), len(group.moves())) == ({"a": 3, "c": 3}, 3)


@pytest.mark.parametrize(
    "garbage",
    [
        "{",
        '{"home": "b"}',
        '{"home":"b","pod":"team/web","since":"soon","until":"later"}',
        '{"home":"a","pod":"team/web","since":"2026-01-01T00:00:00Z","until":"2026-01-01T00:00:01Z"}',
    ],
)
@grouped()
async def test_garbage_is_no_loan_and_is_removed(group, garbage):
    await group.start(a=1, b=1)
    group.world.annotate(NODES, "a-0", LOAN, garbage)
    await sleep(2 * SWEEP)
    [write] = group.world.writes()
    assert annotations_of(write.after) == {keys.OWNER: "a"}


@pytest.mark.parametrize("mode", ["moves", "all"])
@grouped(loan_duration=60)
async def test_a_pause_stops_loans_and_returns_and_aborts_those_under_way(group, mode):
    await lend(group, a=1, b=2)
    pods = group.add_pods("a")
    await group.releasing()
    group.world.pause(mode)
    await sleep(120)
    assert (len(group.moves()), group.world.handoffs()) == (1, {})
    group.world.pause(None)
    await group.bound(pods)
    assert sorted(group.trips()[1:]) == [("b-0", "b", RETURNED), ("b-1", "a", LENT)]


@grouped(loan_duration=100)
async def test_a_new_leader_reads_loans_from_the_annotations(group):
    await group.start_full(a=1, b=3)
    await group.add_marked("a")
    [node] = await group.lent()
    group.world.leader().kill()
    group.world.start()
    await group.stays_still(SWEEP - 10)
    group.members.idle.clear()
    await group.no_loans(within=80)
    lent, returned = group.moves()
    assert (returned.node, returned.target) == (node, "b")
    assert returned.time - lent.time >= 99


@pytest.mark.parametrize("demand", ["goes on", "is over"])
@grouped()
async def test_a_new_leader_aborts_a_loan_under_way_and_plans_again(group, demand):
    await group.start_full(a=1, b=1)
    pods = group.add_pods("a")
    await group.releasing()
    group.world.leader().kill()
    if demand == "is over":
        group.delete_pods(pods)
    group.world.start()
    await sleep(SWEEP)
    assert not group.world.handoffs()
    assert (
        group.trips()
        == [("b-0", "a", LENT)] * (demand == "goes on")
        == [(node, "a", LENT) for node in group.loans()]
    )


@grouped(loan_duration=60)
async def test_a_new_leader_completes_a_return_under_way(group):
    await lend(group)
    await group.releasing(within=70)
    group.world.leader().kill()
    group.world.start()
    await sleep(SWEEP)
    assert group.trips() == [("b-0", "a", LENT), ("b-0", "b", RETURNED)]


@grouped(loan_duration=60)
async def test_a_node_that_is_held_at_its_time_goes_home_after_its_pod(group):
    await lend(group)
    group.members.volume_time = 200
    pods = group.add_pods("a", cpu=1, volumes=group.add_claim())
    await group.stays_still(195)
    await group.no_loans(within=20)
    assert group.nodes_of(pods) == ["b-0"]
