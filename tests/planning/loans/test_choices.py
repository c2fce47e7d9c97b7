"""Which of several nodes is lent, and what becomes of loans that are under way."""

import pytest

from shuffler.api.scheduling import Relation
from shuffler.planning.loans.plan import Prospect
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Member, Record, Snapshot
from shuffler.planning.loans.trials import BUDGET
from tests.planning.loans.oracle import bound, node, pod, term

WEB = bound(1, labels=(("app", "web"),))
MEMBERS = dict.fromkeys("abc", Member("g"))


def lent(nodes, *demand, members=(), **fields):
    plan = plan_loans(Snapshot(nodes, MEMBERS | dict(members), demand, **fields))
    return {name: [each.pod for each in loan.pods] for name, loan in plan.loans.items()}


def test_one_node_serves_as_many_pods_as_it_can():
    nodes = [node("small", "b", 2), node("large", "b", 8)]
    assert lent(nodes, *(pod(name, cpu=2) for name in "pqr")) == {"large": ["p", "q", "r"]}


def test_the_borrowers_own_node_comes_first_then_the_shortest_backlog_and_a_shunned_lender_last():
    members = {"b": Member("g", backlog=9), "c": Member("g", backlog=1), "d": Member("g", shunned=True)}
    nodes = [node("own", "b", home="a"), *(node(f"of-{name}", name) for name in members)]
    assert list(lent(nodes, *map(pod, "pqrs"), members=members)) == ["own", "of-c", "of-b", "of-d"]


def test_equal_lenders_take_turns():
    nodes = [node(f"{owner}{number}", owner) for owner in "bc" for number in range(4)]
    assert [name[0] for name in lent(nodes, *map(pod, "pqrs"))] == ["b", "c", "b", "c"]


def test_a_loan_under_way_is_kept_though_a_better_node_has_come_free():
    coming = node("coming", "b", arriving_at="a", brought_for={pod("p").workload})
    assert lent([coming, node("better", "c", 9, home="a")], pod("p")) == {"coming": ["p"]}


def test_a_loan_under_way_is_called_off_once_its_room_is_gone_or_the_pod_has_room_at_home():
    fields = {"arriving_at": "a", "brought_for": {pod("p").workload}}
    assert lent([node("coming", "b", pods=[bound(1)], **fields)], pod("p")) == {}
    assert lent([node("coming", "b", **fields), node("own", "a")], pod("p")) == {}


def test_a_loan_under_way_yields_to_a_more_urgent_pod_only_if_that_has_no_other_node():
    coming = node("coming", "b", 5, arriving_at="a", brought_for={pod("p").workload})
    demand = pod("p"), pod("urgent", "c", priority=1)
    assert lent([coming], *demand) == {"coming": ["urgent"]}
    assert lent([coming, node("other", "b")], *demand) == {"other": ["urgent"], "coming": ["p"]}


@pytest.mark.parametrize("opaque", [False, True])
def test_a_gang_borrows_all_its_nodes_at_once_or_leaves_them_to_others(opaque):
    gang, nodes = (
        [pod(name, gang="job", opaque=opaque) for name in "pqr"],
        [node(name, "b") for name in "lmn"],
    )
    assert sorted(lent(nodes, *gang)) == ["l", "m", "n"]
    assert list(lent(nodes[:2], *gang, pod("z")).values()) == [["z"]]


@pytest.mark.parametrize(
    ("relation", "expected"),
    [(Relation.ANTI_AFFINITY, {"3"}), (Relation.SPREAD, {"3"}), (Relation.AFFINITY, {"1", "2"})],
)
def test_a_trial_is_in_the_zone_that_its_term_points_to(relation, expected):
    counts = {"1": 2, "2": 1, "3": 0}
    sizes = {"1": 5, "2": 5, "3": 9 if relation is Relation.AFFINITY else 4}  # The largest is the wrong one.
    nodes = [node(f"in-{zone}", None, pods=[WEB] * n, labels={"zone": zone}) for zone, n in counts.items()]
    nodes += [node(zone, "b", cpu, labels={"zone": zone}) for zone, cpu in sizes.items()]
    [name] = lent(nodes, pod("p", terms=(term(relation, "zone"),)))
    assert name in expected


def test_anti_affinity_to_pods_that_it_may_preempt_rules_out_no_node_but_makes_it_the_last_choice():
    nodes, terms = [node("taken", "b", 9, pods=[WEB]), node("free", "b")], (term(Relation.ANTI_AFFINITY),)
    assert lent(nodes, pod("p", priority=1, terms=terms)) == {"free": ["p"]}
    assert lent(nodes[:1], pod("p", priority=1, terms=terms)) == {"taken": ["p"]}
    assert lent(nodes[:1], pod("p", terms=terms), pod("q", priority=1, preempts=False, terms=terms)) == {}
    both = [pod(name, cpu=1, priority=1, controller=name, terms=terms) for name in "pq"]
    assert lent(nodes[:1], *both) == {"taken": ["p"]}


def test_trials_of_one_plan_spread_over_the_zones():
    pods = [pod(name, terms=(term(Relation.SPREAD, "zone"),)) for name in "pqrst"]
    nodes = [node(f"{zone}-{n}", "b", labels={"zone": zone}) for zone in "123" for n in range(3)]
    names = lent(nodes, *pods, records={pods[0].workload: Record(trials=3)})
    assert sorted(name[0] for name in names) == ["1", "2", "3"]


def test_a_pod_that_its_scheduler_has_refused_at_home_tries_a_node_that_it_has_not_tried():
    nodes, records = [node("own", "a"), node("tried", "b", 9), node("fresh", "b")], {}
    assert plan_loans(Snapshot(nodes, MEMBERS, [pod("p")])).verdicts["p"].prospect is Prospect.AT_HOME
    records[pod("p").workload] = Record(refused=True, tried=frozenset(["tried"]))
    assert lent(nodes, pod("p"), records=records) == {"fresh": ["p"]}


def test_any_number_of_untried_workloads_share_one_budget_but_one_that_succeeds_needs_none():
    pods = [pod(f"p{n:02}", controller=str(n), terms=(term(Relation.SPREAD),)) for n in range(20)]
    nodes = [node(f"n{n}", "b") for n in range(20)]
    assert len(lent(nodes, *pods)) == BUDGET
    records = {pods[-1].workload: Record(trials=2)}
    assert list(lent(nodes, *pods, records=records, spent={"g": BUDGET}).values()) == [["p19"]]
