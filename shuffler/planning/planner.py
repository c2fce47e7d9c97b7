"""Fair sizes and the fewest moves that reach them, worked out on counts rather than on nodes."""

import heapq
import math
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from fractions import Fraction
from zlib import crc32

from maintainer import EnqueueReason, SchedulerState
from shuffler.units import NodeCount


@dataclass(frozen=True, slots=True)
class Snapshot:
    states: Mapping[str, SchedulerState]  # Includes every owner in `partitions`.
    partitions: Mapping[str | None, Collection[str]]

    def size(self, owner: str | None) -> int:
        return len(self.partitions.get(owner, ()))

    @property
    def active(self) -> list[str]:
        return sorted(name for name, state in self.states.items() if state is SchedulerState.ACTIVE)


@dataclass(frozen=True, slots=True)
class Flow:
    source: str | None
    target: str
    count: int
    reason: EnqueueReason


@dataclass(frozen=True, slots=True)
class Plan:
    targets: Mapping[str, int]
    flows: list[Flow]


def must_leave(owner: str | None, states: Mapping[str, SchedulerState]) -> EnqueueReason | None:
    """Why a node cannot stay with this owner, however fair the partitions are."""
    if owner is None:
        return EnqueueReason.NO_SCHEDULER_NAME
    if states[owner] is SchedulerState.INACTIVE:
        return EnqueueReason.INACTIVE_SCHEDULER
    return EnqueueReason.TOO_MANY_NODES if states[owner] is SchedulerState.DRAINING else None


def plan(snapshot: Snapshot, *, rebalance: bool = True) -> Plan:
    """Without `rebalance`, only the nodes that must leave their owner move."""
    sizes = {name: snapshot.size(name) for name in snapshot.active}
    if not sizes:
        return Plan({name: snapshot.size(name) for name in snapshot.states}, [])
    leaving = [
        (owner, snapshot.size(owner), reason)
        for owner in sorted(snapshot.partitions, key=lambda owner: owner or "")
        if (reason := must_leave(owner, snapshot.states))
    ]
    extra = sum(count for _, count, _ in leaving)
    targets = _even_out(sizes, extra) if rebalance else _top_up(sizes, extra)
    leaving += [
        (name, size - targets[name], EnqueueReason.TOO_MANY_NODES)
        for name, size in sizes.items()
        if size > targets[name]
    ]
    room = {name: targets[name] - size for name, size in sizes.items()}
    flows = []
    for source, count, reason in leaving:
        left = count
        for target in room:
            if (taken := min(left, room[target])) > 0:
                flows.append(Flow(source, target, taken, reason))
                left -= taken
                room[target] -= taken
    for name, state in snapshot.states.items():
        targets.setdefault(name, snapshot.size(name) if state is SchedulerState.UNKNOWN else 0)
    return Plan(targets, flows)


def _even_out(sizes: Mapping[str, int], extra: int) -> dict[str, int]:
    """The remainder goes to those who have the most already, which saves a move each."""
    share, remainder = divmod(sum(sizes.values()) + extra, len(sizes))
    largest_first = sorted(sizes, key=lambda name: -sizes[name])
    return {name: share + (rank < remainder) for rank, name in enumerate(largest_first)}


def _top_up(sizes: Mapping[str, int], extra: int) -> dict[str, int]:
    heap = sorted((size, name) for name, size in sizes.items())
    for _ in range(extra):
        heapq.heapreplace(heap, (heap[0][0] + 1, heap[0][1]))
    return {name: size for size, name in heap}


def drift(snapshot: Snapshot, tolerance: NodeCount) -> str | None:
    """In words, a partition that is further than the tolerance from its share."""
    active = snapshot.active
    total = sum(map(snapshot.size, active))
    for name in active:
        share, size = Fraction(total, len(active)), snapshot.size(name)
        if not math.floor(share) - tolerance.of(share) <= size <= math.ceil(share) + tolerance.of(share):
            return f"{name} has {size} nodes for a share of {round(share)}"
    return None


def choose_nodes(
    snapshot: Snapshot, flows: list[Flow], avoid: Set[str] = frozenset()
) -> Iterator[tuple[str, Flow]]:
    """Pick the nodes for each flow by a stable hash, which also interleaves the flows.

    Nodes in `avoid` are picked last.
    """
    by_source: dict[str | None, list[Flow]] = {}
    for flow in flows:
        by_source.setdefault(flow.source, []).extend([flow] * flow.count)
    chosen: list[tuple[tuple[int, str], Flow]] = []
    for source, slots in by_source.items():
        names = snapshot.partitions[source]
        ranked = _first(len(slots), [name for name in names if name not in avoid] if avoid else names)
        ranked += _first(len(slots) - len(ranked), [name for name in avoid if name in names])
        chosen += zip(ranked, slots, strict=True)
    return ((name, flow) for (_, name), flow in sorted(chosen, key=lambda pair: pair[0]))


def _first(count: int, names: Collection[str]) -> list[tuple[int, str]]:
    return heapq.nsmallest(count, zip(map(crc32, map(str.encode, names)), names, strict=True))


def place(node: str, snapshot: Snapshot) -> str | None:
    """The owner for one more node, in O(schedulers)."""
    return min(snapshot.active, key=lambda s: (snapshot.size(s), crc32(f"{node}/{s}".encode())), default=None)
