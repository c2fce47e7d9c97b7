"""The planner alone, from the ledger to the names of the nodes that move."""

import random
import time
from collections.abc import Callable, Mapping

from benchmarks.measuring.report import Row, table
from maintainer import Ledger, NodeClass, SchedulerState
from shuffler.errors import ShufflerError
from shuffler.partitions.planning.choice import choose_nodes
from shuffler.partitions.planning.planner import Snapshot, solve

_SELECTORS = 8


def measure(runs: int) -> str:
    rng = random.Random(0)
    types = [rng.getrandbits(_SELECTORS) & rng.getrandbits(_SELECTORS) if n % 2 else 0 for n in range(20)]
    mixed = (
        "Planner: 50,000 nodes, 64 schedulers and one more, weights 1 to 4, 30 pools, 8 overlapping selectors"
    )
    rows = [
        Row(
            "Planner: 1,000,000 nodes, 256 schedulers and one more, 10 pools",
            "s",
            _time(*_million(), runs),
            at_most=1,
        ),
        Row(
            f"{mixed}, 20 types of node", "s", _time(*_mixed(rng, lambda: rng.choice(types)), runs), at_most=1
        ),
        Row(
            "The same with independent labels",
            "s",
            _time(*_mixed(rng, lambda: rng.getrandbits(_SELECTORS)), runs),
            at_most=5,
        ),
    ]
    return table(rows)


def _million() -> tuple[Ledger, dict[str, int]]:
    ledger, names = Ledger(), [f"scheduler-{index}" for index in range(257)]
    groups = [NodeClass((f"pool-{index}",)) for index in range(10)]
    for index in range(1_000_000):
        ledger.set_owner(node := f"node-{index}", names[index % 256])
        ledger.set_node_class(node, groups[index // 100_000])
    return ledger, dict.fromkeys(names, 1)


def _mixed(rng: random.Random, labels: Callable[[], int]) -> tuple[Ledger, dict[str, int]]:
    """Half of the schedulers have a selector. `labels` gives the bits of those that a node matches."""
    weights = {f"scheduler-{index}": 1 + index % 4 for index in range(64)} | {"newcomer": 2}
    bits = {name: 1 << index % _SELECTORS for index, name in enumerate(weights) if index < 32} | {
        "newcomer": 1
    }
    takers = [
        frozenset([name for name, bit in bits.items() if bit & matched] or weights.keys() - bits.keys())
        for matched in range(2**_SELECTORS)
    ]
    ledger = Ledger()
    for index in range(50_000):
        ledger.set_owner(node := f"node-{index}", None)
        ledger.set_node_class(node, NodeClass((f"pool-{rng.randrange(30)}",), takers[labels()]))
    for node, target in _moves(
        ledger, {name: weight for name, weight in weights.items() if name != "newcomer"}
    ):
        ledger.set_owner(node, target)
    return ledger, weights


def _moves(ledger: Ledger, weights: Mapping[str, int]) -> list[tuple[str, str]]:
    flows = solve(Snapshot.of(ledger, dict.fromkeys(weights, SchedulerState.ACTIVE), weights)).flows
    return [(node, flow.target) for node, flow in choose_nodes(flows, ledger.cells, {})]


def _time(ledger: Ledger, weights: Mapping[str, int], runs: int) -> list[float]:
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        if not _moves(ledger, weights):
            raise ShufflerError("the plan gave the new scheduler no nodes")
        seconds.append(time.perf_counter() - started)
    return seconds
