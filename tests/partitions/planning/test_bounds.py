"""A plan is small however many pools of one node there are, and one that cannot be is refused."""

import random

import pytest

from shuffler.partitions.planning import flow, optimum, planner
from shuffler.partitions.planning.plan import make_plan
from shuffler.partitions.planning.planner import solve
from shuffler.partitions.planning.pools import as_planned
from shuffler.partitions.planning.rules import must_leave
from shuffler.units import NodeCount
from tests.partitions.planning.test_planner import Partitions, random_partitions, ranking

TOLERANCE = NodeCount.parse("2%")
NAMES = [f"s{number}" for number in range(200)]


@pytest.fixture
def arcs(monkeypatch):
    """The arcs that have been made."""
    made, make = [], flow.Network.arc

    def arc(network, *arguments, **options):
        made.append(arguments)
        return make(network, *arguments, **options)

    monkeypatch.setattr(flow.Network, "arc", arc)
    return made


def in_pools_of(size, owners, takers=lambda: None):
    partitions = Partitions(dict.fromkeys(NAMES, 1))
    for number in range(2000):
        partitions.add(owners[number % len(owners)], pool=str(number // size), takers=takers())
    return partitions


@pytest.mark.parametrize(("owners", "moves"), [([None], 2000), (NAMES[:100], 1000)], ids=["new", "uneven"])
def test_2000_pools_of_one_node_and_200_schedulers_are_planned_exactly_with_few_arcs(arcs, owners, moves):
    snapshot = in_pools_of(1, owners).snapshot()
    plan = make_plan(snapshot, TOLERANCE)
    assert len(arcs) < 10_000
    assert (plan.exact.targets, plan.exact.moves, plan.unmade) == (
        dict.fromkeys(NAMES, 10),
        moves,
        0,
    )


@pytest.mark.parametrize("seed", range(40))
def test_merging_pools_of_one_node_gives_as_good_a_plan_as_keeping_them_apart(seed, monkeypatch):
    def rank_of_plan():
        pools = ["x"] * 100 + [str(number) for number in range(500)]
        partitions = random_partitions(random.Random(seed), 150, pools, control_plane=0.1)
        rank = ranking(partitions)
        partitions.rebalance()
        return rank(tuple(map(partitions.ledger.owner, partitions.ledger)))

    merged = rank_of_plan()
    monkeypatch.setattr(planner, "as_planned", lambda sizes: as_planned(dict.fromkeys(sizes, 2)))
    assert merged == rank_of_plan()


@pytest.mark.parametrize(
    ("size", "choice", "cause"),
    [(2, 200, "1,000 pools and 200 schedulers"), (1, 100, "2,000 classes of node and 200 schedulers")],
    ids=["pools of two", "a plugin that treats no two nodes alike"],
)
def test_too_many_pairs_are_refused_before_any_arc_is_made_and_nodes_are_still_placed(
    arcs, size, choice, cause
):
    rng = random.Random(0)
    snapshot = in_pools_of(size, [None], lambda: frozenset(rng.sample(NAMES, choice))).snapshot()
    plan = make_plan(snapshot, TOLERANCE)
    after = snapshot.after(plan.flows).counts
    assert (len(arcs), plan.exact.refusal[: len(cause)]) == (0, cause)
    assert all(owner in node_class.takers and count == 1 for (node_class, owner), count in after.items())
    assert set(plan.exact.targets.values()) <= {8, 9, 10, 11}


@pytest.mark.parametrize("limit", [(optimum, "MOST_PAIRS"), (flow, "MOST_LOOKS")], ids=lambda pair: pair[1])
def test_past_a_limit_exactly_the_nodes_that_must_leave_move_and_the_cause_is_answered(limit, monkeypatch):
    monkeypatch.setattr(*limit, -1)
    for seed in range(30):
        snapshot = random_partitions(random.Random(seed), 200, control_plane=0.1).snapshot()
        plan = make_plan(snapshot, TOLERANCE, "a scheduler joined")
        after = snapshot.after(plan.flows)
        assert bool(plan.exact.refusal) == bool(snapshot.active), seed
        assert all(must_leave(each.node_class, each.source, snapshot.states) for each in plan.flows), seed
        assert not any(must_leave(*cell, after.states) and after.takers(*cell) for cell in after.counts), seed
        assert (plan.rebalances, plan.unmade) == (True, 0), seed


def test_past_the_limit_new_nodes_are_still_shared_by_weight_and_workers_first(monkeypatch):
    monkeypatch.setattr(optimum, "MOST_PAIRS", 0)
    partitions = Partitions({"a": 1, "b": 1, "c": 2}).add("a", 3, control_plane=True)
    for number in range(20):
        partitions.add(None, 2, pool=str(number))
    assert solve(partitions.snapshot()).targets == {"a": 13, "b": 10, "c": 20}
