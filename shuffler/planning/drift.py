"""Whether the partitions have strayed far enough from the plan to be worth a rebalance."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

from maintainer import Pool
from shuffler.planning.planner import Plan, Snapshot
from shuffler.units import NodeCount

_LEAST_POOL_TOLERANCE = 2


def drift(snapshot: Snapshot, plan: Plan, tolerance: NodeCount) -> str | None:
    """In words, a partition or a share of a pool that is beyond the tolerance."""
    if not plan.flows:
        return None
    totals = Counter[str]()
    pools: dict[Pool, Counter[str]] = {}
    rivals: dict[Pool, set[frozenset[str]]] = {}
    for (node_class, owner), count in snapshot.counts.items():
        sizes = pools.setdefault(node_class.pool, Counter())
        rivals.setdefault(node_class.pool, set()).add(snapshot.takers(node_class, owner))
        if owner is not None:
            totals[owner] += count
            sizes[owner] += count

    for name, share in _shares(set().union(*rivals.values()), plan.targets, snapshot).items():
        if _distance(totals[name], share) > tolerance.of(share):
            return f"{name} has {totals[name]} nodes for a share of {round(share)}"
    for pool in sorted(pools) if len(pools) > 1 else ():
        targets = {name: plan.pool_targets.get((pool, name), 0) for name in snapshot.active}
        for name, share in _shares(rivals[pool], targets, snapshot).items():
            size = pools[pool][name]
            allowed = max(tolerance.of(share), _LEAST_POOL_TOLERANCE) if size and tolerance.amount else 0
            if _distance(size, share) > allowed:
                return f"{name} has {size} nodes of pool {describe_pool(pool)} for a share of {round(share)}"
    return None


def describe_pool(pool: Pool) -> str:
    return "/".join(value or "-" for value in pool) or "-"


def _shares(
    rivals: Iterable[frozenset[str]], targets: Mapping[str, int], snapshot: Snapshot
) -> dict[str, Fraction]:
    """Each scheduler's exact share of what it competes for. Where constraints rule that out, its target."""
    shares = {}
    for names in _connected(rivals):
        per_weight = Fraction(sum(targets.get(n, 0) for n in names), sum(snapshot.weights[n] for n in names))
        for name in names:
            share, target = per_weight * snapshot.weights[name], targets.get(name, 0)
            shares[name] = share if abs(share - target) < 1 else Fraction(target)
    return dict(sorted(shares.items()))


def _connected(sets: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    merged: list[frozenset[str]] = []
    for names in filter(None, sets):
        apart = [other for other in merged if other.isdisjoint(names)]
        merged = [*apart, names.union(*(other for other in merged if not other.isdisjoint(names)))]
    return merged


def _distance(size: int, share: Fraction) -> int:
    return max(math.floor(share) - size, size - math.ceil(share), 0)
