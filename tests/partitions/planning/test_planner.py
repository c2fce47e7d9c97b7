"""Plans are the best there are, by the design's criteria in their order."""

import os
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from itertools import product
from string import ascii_uppercase

import pytest

from maintainer import Ledger, NodeClass, SchedulerState
from maintainer.ledger import CONTROL_PLANE
from shuffler.partitions.planning.choice import choose_nodes
from shuffler.partitions.planning.drift import drift
from shuffler.partitions.planning.placement import choose_owner
from shuffler.partitions.planning.plan import make_plan
from shuffler.partitions.planning.planner import Snapshot, solve
from shuffler.units import NodeCount

ACTIVE, UNKNOWN, DRAINING, INACTIVE = SchedulerState


class Partitions:
    def __init__(self, weights, states=None):
        self.ledger, self.weights, self.scores = Ledger(), weights, {}
        self.states = states or dict.fromkeys(weights, ACTIVE)

    def add(self, owner, count=1, pool="", takers=None, *, control_plane=False):
        for _ in range(count):
            name = f"n{len(self.ledger)}"
            self.ledger.set_owner(name, owner)
            self.ledger.set_node_class(
                name, NodeClass((pool, CONTROL_PLANE) if control_plane else (pool,), takers)
            )
        return self

    def snapshot(self):
        return Snapshot.of(self.ledger, self.states, self.weights)

    def rebalance(self, **options):
        chosen = choose_nodes(solve(self.snapshot(), **options).flows, self.ledger.cells, self.scores)
        for node, flow in chosen:
            assert self.ledger.owner(node) == flow.source != flow.target
            self.ledger.set_owner(node, flow.target)
        return {node: flow.target for node, flow in chosen}

    def drift(self, tolerance="2%"):
        return drift(self.snapshot(), solve(self.snapshot()).flows, NodeCount.parse(tolerance))


def random_partitions(rng, nodes, pools="xxyz", control_plane=0):
    names = "abcd"[: rng.randint(1, 4)]
    states = {name: rng.choice([ACTIVE] * 9 + [UNKNOWN, DRAINING, INACTIVE]) for name in names}
    partitions = Partitions({name: rng.randint(1, 4) for name in names}, states)
    selectors = [None, *(frozenset(rng.sample(names, rng.randint(1, len(names)))) for _ in range(2))]
    for _ in range(nodes):
        takers = frozenset(rng.choice(names)) if rng.random() < 0.15 else rng.choice(selectors)
        role = bool(control_plane) and rng.random() < control_plane
        partitions.add(rng.choice([*names, None]), pool=rng.choice(pools), takers=takers, control_plane=role)
    if rng.random() < 0.3:
        partitions.scores = {n: {s: rng.randrange(100) for s in names} for n in partitions.ledger}
    return partitions


def search(partitions):
    """Every assignment that keeps the constraints."""
    ledger, states = partitions.ledger, partitions.states

    def choices(node):
        takers = [name for name in states if states[name] is ACTIVE and ledger.node_class(node).allows(name)]
        return takers if takers and states.get(ledger.owner(node)) is not UNKNOWN else [ledger.owner(node)]

    return list(product(*map(choices, ledger)))


def ranking(partitions):
    """A function that ranks assignments, the best lowest."""
    ledger, states = partitions.ledger, partitions.states
    before = [ledger.owner(node) for node in ledger]
    pools = [ledger.node_class(node).pool for node in ledger]

    def squares(counts):
        return sum(
            n * n * 12 // partitions.weights[s] for (_, s), n in counts.items() if states.get(s) is ACTIVE
        )

    def rank(owners):
        placed = list(zip(pools, owners, strict=True))
        workers = squares(Counter(((), owner) for pool, owner in placed if CONTROL_PLANE not in pool))
        totals = squares(Counter(((), owner) for owner in owners))
        spread = squares(Counter((pool, owner) for pool, owner in placed if pool[:-1] not in pools))
        moves = sum(old != new for old, new in zip(before, owners, strict=True))
        return workers, totals, spread, moves

    return rank


SHAPES = [{}] * 10 + [{"control_plane": 0.4}] * 5
SHAPES += [{"pools": "xxxxx" + ascii_uppercase, "control_plane": 0.2}] * 5  # Most pools have one node.


@pytest.mark.parametrize("hundred", range(len(SHAPES)))
def test_the_plan_equals_a_brute_force_search_and_a_second_plan_moves_nothing(hundred):
    for seed in range(100 * hundred, 100 * (hundred + 1)):
        rng = random.Random(seed)
        partitions = random_partitions(rng, rng.randrange(9), **SHAPES[hundred])
        assignments, rank = search(partitions), ranking(partitions)
        partitions.rebalance()
        owners = tuple(map(partitions.ledger.owner, partitions.ledger))
        assert owners in assignments, seed
        assert rank(owners) == min(map(rank, assignments)), seed
        assert partitions.rebalance() == {}, seed


@pytest.mark.parametrize("seed", range(40))
def test_in_a_larger_cluster_no_single_move_improves_the_totals_and_the_plan_is_stable(seed):
    partitions = random_partitions(random.Random(seed), 1500)
    partitions.rebalance()
    snapshot, sizes, weights = partitions.snapshot(), Counter(partitions.ledger.sizes), partitions.weights
    for node_class, owner in snapshot.counts:
        for taker in snapshot.takers(node_class, owner):
            assert Fraction(2 * sizes[taker] + 1, weights[taker]) >= Fraction(
                2 * sizes[owner] - 1, weights[owner]
            )
    assert partitions.rebalance() == {}
    assert partitions.drift("0") is None


def test_the_same_input_gives_the_same_plan_in_every_process():
    moves = "[random_partitions(random.Random(seed), 99).rebalance() for seed in range(9)]"
    code = f"from {__name__} import *; print({moves})"
    plans = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert len(plans) == 1


def test_without_a_rebalance_only_nodes_that_must_leave_move():
    partitions = Partitions({"a": 1, "b": 1, "c": 1}).add("a", 20).add("b", 2).add(None, 4)
    assert Counter(partitions.rebalance(rebalance=False).values()) == {"b": 1, "c": 3}


def test_scores_choose_which_nodes_move_but_not_how_many():
    partitions = Partitions({"a": 1, "b": 1}).add("a", 10)
    partitions.scores = {f"n{number}": {"b": 10 * number} for number in range(10)}
    assert partitions.rebalance() == {f"n{number}": "b" for number in range(5, 10)}


@pytest.mark.parametrize("seed", range(40))
def test_without_scores_the_chosen_nodes_make_up_exactly_the_flows(seed):
    rng = random.Random(seed)
    partitions = random_partitions(rng, 200)
    flows, avoid = solve(partitions.snapshot()).flows, set(rng.sample(list(partitions.ledger), 100))
    wanted = Counter(flow[:3] for flow in flows for _ in range(flow.nodes))
    assert Counter(flow[:3] for _, flow in choose_nodes(flows, partitions.ledger.cells, {}, avoid)) == wanted


@pytest.mark.parametrize("score", [None, 7], ids=["no scores", "equal scores"])
def test_a_node_stays_in_its_group_unless_a_score_says_otherwise(score):
    partitions = Partitions(dict.fromkeys("abcd", 1)).add("a", 20).add("b", 20)
    groups = {"a": "one", "d": "one", "b": "two", "c": "two"}
    scores = {node: dict.fromkeys(groups, score) for node in partitions.ledger if score}
    flows = solve(Snapshot.of(partitions.ledger, partitions.states, partitions.weights, groups=groups)).flows
    chosen = choose_nodes(flows, partitions.ledger.cells, scores)
    assert Counter((flow.source, flow.target) for _, flow in chosen) == {("a", "d"): 10, ("b", "c"): 10}


@pytest.mark.parametrize(("a", "b", "drifted"), [(102, 98, False), (103, 97, True), (103, 98, False)])
def test_drift_counts_from_the_floor_and_ceiling_of_the_share(a, b, drifted):
    assert bool(Partitions({"a": 1, "b": 1}).add("a", a).add("b", b).drift()) == drifted


@pytest.mark.parametrize(
    ("gpus", "tolerance", "drifted"),
    [
        ((7, 3), "2%", False),
        ((8, 2), "2%", True),
        ((6, 4), "0", True),
        ((2, 0), "2%", True),
        ((1, 0), "0", False),
    ],
)
def test_a_share_of_a_pool_may_drift_by_two_nodes_but_not_down_to_none(gpus, tolerance, drifted):
    partitions = Partitions({"a": 1, "b": 1})
    for owner, count in zip("ab", gpus, strict=True):
        partitions.add(owner, count, pool="gpu").add(owner, 500 - count)
    assert bool(partitions.drift(tolerance)) == drifted


@pytest.mark.parametrize("weights", [(1, 1, 1, 1), (1, 1, 2)])
def test_node_churn_on_5000_nodes_in_12_pools_costs_at_most_2_extra_moves_per_100_events(weights):
    rng, partitions = random.Random(1), Partitions(dict(zip("abcd", weights, strict=False)))
    ledger, pools, commonness = partitions.ledger, "abcdefghijkl", [1, 2, 4, 8] * 3
    for pool in rng.choices(pools, commonness, k=5000):
        partitions.add(None, pool=pool)
    partitions.rebalance()
    names, events, extra, planned = list(ledger), 500, 0, Counter(ledger.sizes)
    tolerance = NodeCount.parse("2%")
    for event in range(events):
        if rng.random() < 0.5:
            ledger.remove(names.pop(rng.randrange(len(names))))
        else:
            names.append(name := f"new{event}")
            ledger.set_owner(name, None)
            ledger.set_node_class(name, NodeClass(tuple(rng.choices(pools, commonness))))
            ledger.set_owner(name, choose_owner(name, ledger, partitions.weights, {}, planned, tolerance))
        plan = make_plan(partitions.snapshot(), tolerance)
        planned = plan.exact.targets
        if plan.rebalances:
            extra += len(partitions.rebalance())
    assert extra <= 2 * events / 100
