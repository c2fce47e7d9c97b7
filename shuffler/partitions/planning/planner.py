"""What should move, worked out on counts: nodes of one class and one owner are interchangeable."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

from maintainer import Cell, EnqueueReason, LedgerView, NodeClass, Pool, SchedulerState
from shuffler.partitions.planning.optimum import Lot, TooLargeError, assign
from shuffler.partitions.planning.placement import deal, deal_lots
from shuffler.partitions.planning.pools import PlannedPool, as_planned
from shuffler.partitions.planning.rules import States, must_leave

_Counts = defaultdict[PlannedPool | None, Counter[str]]  # By pool, or with None in total, then by scheduler.


@dataclass(frozen=True)
class Snapshot:
    """Shares nothing with the ledger that it was taken from, so it may be planned on another thread."""

    counts: Mapping[Cell, int]
    states: Mapping[str, SchedulerState]  # Includes every owner in `counts`.
    weights: Mapping[str, int]  # Includes every Active scheduler.
    descriptions: Mapping[str, str]  # Of the states, in words.
    groups: Mapping[str, str] = field(default_factory=dict)  # By member, also a deleted one.

    @classmethod
    def of(
        cls,
        ledger: LedgerView,
        states: States,
        weights: Mapping[str, int],
        describe: Callable[[str], str] | None = None,
        groups: Mapping[str, str] | None = None,
    ) -> Self:
        words = {name: describe(name) if describe else f"{name} is {state}" for name, state in states.items()}
        counts = {cell: len(nodes) for cell, nodes in ledger.cells.items()}
        return cls(counts, dict(states), weights, words, groups or {})

    @cached_property
    def active(self) -> frozenset[str]:
        return frozenset(name for name, state in self.states.items() if state is SchedulerState.ACTIVE)

    @cached_property
    def pools(self) -> Mapping[Pool, PlannedPool]:
        sizes = Counter[Pool]()
        for (node_class, _), count in self.counts.items():
            sizes[node_class.pool] += count
        return as_planned(sizes)

    def takers(self, node_class: NodeClass, owner: str | None) -> frozenset[str]:
        """Who could be given such a node now. If nobody, it keeps what it has."""
        if owner is not None and self.states[owner] is SchedulerState.UNKNOWN:
            return frozenset()
        return self.active if node_class.takers is None else self._active_among(node_class.takers)

    def describe(self, name: str) -> str:
        return self.descriptions[name]

    def after(self, flows: Iterable["Flow"]) -> Self:
        counts = Counter(self.counts)
        for flow in flows:
            counts[flow.node_class, flow.source] -= flow.nodes
            counts[flow.node_class, flow.target] += flow.nodes
        return replace(self, counts=+counts)

    def unplaceable(self) -> int:
        """How many nodes no Active scheduler may take."""
        return sum(
            count for (node_class, _), count in self.counts.items() if not self.takers(node_class, None)
        )

    @cached_property
    def _active_among(self) -> Callable[[frozenset[str]], frozenset[str]]:
        """One copy of each, as thousands of cells may have the same takers."""
        active = self.active
        return cache(lambda takers: takers if takers <= active else takers & active)


class Flow(NamedTuple):
    node_class: NodeClass
    source: str | None
    target: str
    nodes: int
    reason: EnqueueReason


class Solution(NamedTuple):
    flows: list[Flow]
    targets: Mapping[str, int]  # Schedulers that are to have no nodes are left out.
    refusal: str | None = None  # Why an exact plan is too large. Then only nodes that must leave move.

    @property
    def moves(self) -> int:
        return sum(flow.nodes for flow in self.flows)


def solve(snapshot: Snapshot, *, rebalance: bool = True) -> Solution:
    """The fairest there is, with the fewest moves. Without `rebalance`, only nodes that must leave move."""
    try:
        return _solve(snapshot, rebalance=rebalance)
    except TooLargeError as error:
        refusal = str(error)
    return _solve(snapshot, rebalance=False, refusal=refusal)


def _solve(snapshot: Snapshot, *, rebalance: bool, refusal: str | None = None) -> Solution:
    members: dict[tuple[PlannedPool, frozenset[str]], list[Cell]] = {}
    staying = _Counts(Counter)
    for cell in _in_order(snapshot.counts):
        node_class, owner = cell
        pool, takers = snapshot.pools[node_class.pool], snapshot.takers(node_class, owner)
        if owner in snapshot.active and (not takers or (owner in takers and not rebalance)):
            takers = frozenset([owner])
        if owner in takers:
            staying[pool][owner] += snapshot.counts[cell]
            staying[None][owner] += snapshot.counts[cell]
        if takers:
            members.setdefault((pool, takers), []).append(cell)

    lots = [_lot(pool, takers, cells, snapshot) for (pool, takers), cells in members.items()]
    share_out = deal_lots if refusal else assign
    shares = share_out(lots, {name: snapshot.weights[name] for name in snapshot.active})
    flows: list[Flow] = []
    for lot, cells, share in zip(lots, members.values(), shares, strict=True):
        flows += _flows(lot, cells, share, snapshot, staying)
    targets = Counter[str]()
    for (_, owner), count in snapshot.after(flows).counts.items():
        if owner is not None:
            targets[owner] += count
    return Solution(flows, targets, refusal)


def _in_order(cells: Mapping[Cell, int]) -> list[Cell]:
    """An order that depends neither on when the nodes were seen nor on the process's string hashing."""
    names = {takers: sorted(takers or ()) for takers in {node_class.takers for node_class, _ in cells}}
    rank = {takers: i for i, takers in enumerate(sorted(names, key=lambda t: (t is None, names[t])))}
    return sorted(cells, key=lambda cell: (cell[0].pool, rank[cell[0].takers], cell[1] or ""))


def _lot(pool: PlannedPool, takers: frozenset[str], cells: list[Cell], snapshot: Snapshot) -> Lot:
    owned = Counter[str]()
    for node_class, owner in cells:
        if owner in takers:
            owned[owner] += snapshot.counts[node_class, owner]
    return Lot(pool, takers, sum(snapshot.counts[cell] for cell in cells), owned)


def _flows(
    lot: Lot, cells: list[Cell], share: Mapping[str, int], snapshot: Snapshot, staying: _Counts
) -> Iterator[Flow]:
    """Owners keep all that their share allows. Nodes that must leave have the first pick of the rest."""
    room, leaving, surplus = Counter(share), dict[Cell, int](), dict[Cell, int]()
    for cell in cells:
        count, owner = snapshot.counts[cell], cell[1]
        if owner in lot.takers:
            kept = min(count, room[owner])
            room[owner] -= kept
            surplus[cell] = count - kept
        else:
            leaving[cell] = count
    if leaving:
        dealt = deal(sum(leaving.values()), room, snapshot.weights, staying[lot.pool], staying[None])
        room -= dealt
        yield from _fill(dealt, leaving, snapshot)
    yield from _fill(room, surplus, snapshot)


def _fill(room: Counter[str], counts: Mapping[Cell, int], snapshot: Snapshot) -> Iterator[Flow]:
    """A member's nodes go to its own group first, since leaving that costs a drain."""
    left, groups = dict(counts), snapshot.groups
    receivers = defaultdict[str | None, list[str]](list)  # By group, and under None all. The last goes first.
    for name in sorted(+room, reverse=True):
        for group in {groups.get(name), None}:
            receivers[group].append(name)
    turns = [(cell, receivers[group]) for cell in left if (group := groups.get(cell[1] or ""))]
    for cell, names in (*turns, *((cell, receivers[None]) for cell in left)):
        node_class, source = cell
        while left[cell] and names:
            if nodes := min(left[cell], room[target := names[-1]]):
                reason = must_leave(node_class, source, snapshot.states) or EnqueueReason.TOO_MANY_NODES
                yield Flow(node_class, source, target, nodes, reason)
                left[cell] -= nodes
                room[target] -= nodes
            if not room[target]:
                names.pop()
