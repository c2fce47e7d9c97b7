"""What a plan calls for, and that placing nodes is a first part of the exact plan."""

import random
from collections import Counter

import pytest

from shuffler.api.objects import Pause
from shuffler.partitions.planning.placement import deal
from shuffler.partitions.planning.plan import make_plan
from shuffler.partitions.planning.planner import solve
from shuffler.partitions.planning.rules import must_leave
from shuffler.units import NodeCount
from tests.partitions.planning.test_planner import Partitions, random_partitions

TOLERANCE = NodeCount.parse("2%")


def moved(plan):
    counts = Counter()
    for flow in plan.flows:
        counts[flow.source, flow.target] += flow.nodes
    return counts


@pytest.mark.parametrize("seed", range(60))
def test_placing_now_and_rebalancing_later_takes_no_more_moves_than_both_at_once(seed):
    snapshot = random_partitions(random.Random(seed), 200).snapshot()
    plan = make_plan(snapshot, None, "a scheduler joined", may_rebalance=False)
    after = snapshot.after(plan.flows)
    assert all(must_leave(flow.node_class, flow.source, snapshot.states) for flow in plan.flows)
    assert not any(must_leave(*cell, after.states) and after.takers(*cell) for cell in after.counts)
    assert solve(after).moves == plan.unmade


@pytest.mark.parametrize("seed", range(200))
def test_dealing_in_bulk_is_as_fair_as_dealing_one_by_one(seed):
    rng = random.Random(seed)
    weights = {name: rng.randint(1, 5) for name in "abcde"}
    room, held = (Counter({name: rng.randrange(60) for name in weights}) for _ in range(2))
    count, expected = rng.randint(0, room.total()), held.copy()
    for _ in range(count):
        with_room = [name for name in weights if expected[name] - held[name] < room[name]]
        expected[min(with_room, key=lambda name: (2 * expected[name] + 1) / weights[name])] += 1

    dealt = deal(count, room, weights, held.copy(), held.copy())

    def squares(sizes):
        return sum(size * size * 60 // weights[name] for name, size in sizes.items())

    assert (dealt <= room, dealt.total(), squares(held + dealt)) == (True, count, squares(expected))


@pytest.mark.parametrize(
    ("a", "b", "cause", "expected"),
    [
        (101, 99, None, {(None, "a"): 5, (None, "b"): 5}),
        (101, 99, "b joined", {(None, "a"): 5, (None, "b"): 5, ("a", "b"): 1}),
        (110, 90, None, {(None, "a"): 5, (None, "b"): 5, ("a", "b"): 10}),
    ],
)
def test_live_nodes_move_only_for_a_cause_or_for_drift(a, b, cause, expected):
    partitions = Partitions({"a": 1, "b": 1}).add("a", a).add("b", b).add(None, 10, pool="new")
    assert moved(make_plan(partitions.snapshot(), TOLERANCE, cause)) == expected


@pytest.mark.parametrize(("pause", "expected"), [(Pause.MOVES, {(None, "b"): 2}), (Pause.ALL, {})])
def test_a_pause_holds_moves_and_keeps_their_cause(pause, expected):
    partitions = Partitions({"a": 1, "b": 1}).add("a", 10).add(None, 2)
    plan = make_plan(partitions.snapshot(), TOLERANCE, None, pause)
    assert (moved(plan), plan.unmade) == (expected, 6 - sum(expected.values()))
    assert plan.cause
