"""Plans are fair and make the fewest moves."""

import random
from collections import Counter
from itertools import product

import pytest

from maintainer import SchedulerState
from shuffler.planning.planner import Snapshot, choose_nodes, drift, plan
from shuffler.units import NodeCount


def snapshot(states, owners):
    return Snapshot(states, {o: {n for n in owners if owners[n] == o} for o in set(owners.values())})


@pytest.mark.parametrize("seed", range(200))
def test_the_plan_is_as_good_as_a_search_of_every_assignment(seed):
    rng = random.Random(seed)
    states = {"a": SchedulerState.ACTIVE} | {name: rng.choice(list(SchedulerState)) for name in "bcd"}
    owners = {f"n{i}": rng.choice([*states, None]) for i in range(rng.randrange(7))}
    before = snapshot(states, owners)
    free = [node for node, owner in owners.items() if states.get(owner) is not SchedulerState.UNKNOWN]

    def cost(assignment):
        return sum(n * n for n in Counter(assignment.values()).values()), sum(
            owners[node] != owner for node, owner in assignment.items()
        )

    moves = {node: flow.target for node, flow in choose_nodes(before, plan(before).flows)}
    best = min(cost(dict(zip(free, each, strict=True))) for each in product(before.active, repeat=len(free)))
    assert moves.keys() <= set(free)
    assert cost({node: moves.get(node, owners[node]) for node in free}) == best
    assert plan(snapshot(states, owners | moves)).flows == []


@pytest.mark.parametrize(("sizes", "drifted"), [((102, 98), False), ((103, 97), True), ((103, 98), False)])
def test_drift_counts_from_the_floor_and_ceiling_of_the_share(sizes, drifted):
    partitions = {name: range(size) for name, size in zip("ab", sizes, strict=True)}
    found = drift(Snapshot(dict.fromkeys("ab", SchedulerState.ACTIVE), partitions), NodeCount.parse("2%"))
    assert bool(found) == drifted
