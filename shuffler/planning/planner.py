"""What should move, worked out on counts: nodes of one group and one owner are interchangeable."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from maintainer import Cell, EnqueueReason, Group, Ledger, Pool, SchedulerState
from shuffler.planning.optimum import Lot, assign


@dataclass(frozen=True)
class Snapshot:
    """Shares nothing with the ledger that it was taken from, so it may be planned on another thread."""

    counts: Mapping[Cell, int]
    states: Mapping[str, SchedulerState]  # Includes every owner in `counts`.
    weights: Mapping[str, int]  # Includes every Active scheduler.

    @classmethod
    def of(cls, ledger: Ledger, states: Mapping[str, SchedulerState], weights: Mapping[str, int]) -> Self:
        return cls({cell: len(nodes) for cell, nodes in ledger.cells.items()}, dict(states), weights)

    @cached_property
    def active(self) -> frozenset[str]:
        return frozenset(name for name, state in self.states.items() if state is SchedulerState.ACTIVE)

    def takers(self, group: Group, owner: str | None) -> frozenset[str]:
        """Who could be given such a node now. If nobody, it keeps what it has."""
        if owner is not None and self.states[owner] is SchedulerState.UNKNOWN:
            return frozenset()
        if group.takers not in self._active_takers:
            self._active_takers[group.takers] = (
                self.active if group.takers is None else self.active & group.takers
            )
        return self._active_takers[group.takers]

    def leaving(self) -> list[Cell]:
        """The cells whose nodes cannot stay, and have somewhere to go."""
        return [cell for cell in self.counts if must_leave(*cell, self.states) and self.takers(*cell)]

    def unplaceable(self) -> int:
        """How many nodes no Active scheduler may take."""
        return sum(count for (group, _), count in self.counts.items() if not self.takers(group, None))

    @cached_property
    def _active_takers(self) -> dict[frozenset[str] | None, frozenset[str]]:
        return {}


class Flow(NamedTuple):
    group: Group
    source: str | None
    target: str
    nodes: int
    reason: EnqueueReason


@dataclass(frozen=True)
class Plan:
    flows: list[Flow]
    pool_targets: Mapping[tuple[Pool, str], int]

    @cached_property
    def targets(self) -> Mapping[str, int]:
        """Schedulers that are to have no nodes are left out."""
        targets = Counter[str]()
        for (_, name), count in self.pool_targets.items():
            targets[name] += count
        return targets

    @property
    def moves(self) -> int:
        return sum(flow.nodes for flow in self.flows)


def must_leave(group: Group, owner: str | None, states: Mapping[str, SchedulerState]) -> EnqueueReason | None:
    """Why a node cannot stay with this owner, however fair the partitions are."""
    if owner is None:
        return EnqueueReason.NO_SCHEDULER_NAME
    match states[owner]:
        case SchedulerState.INACTIVE:
            return EnqueueReason.INACTIVE_SCHEDULER
        case SchedulerState.DRAINING:
            return EnqueueReason.TOO_MANY_NODES
        case SchedulerState.ACTIVE if group.takers and owner not in group.takers:
            return EnqueueReason.NOT_ELIGIBLE
    return None


def plan(snapshot: Snapshot, *, rebalance: bool = True) -> Plan:
    """Without `rebalance`, only the nodes that must leave their owner move."""
    pool_targets = Counter[tuple[Pool, str]]()
    members: dict[tuple[Pool, frozenset[str]], list[Cell]] = {}
    for cell in _in_order(snapshot.counts):
        group, owner = cell
        takers = snapshot.takers(group, owner)
        if owner in snapshot.active and (not takers or (owner in takers and not rebalance)):
            takers = frozenset([owner])
        if takers:
            members.setdefault((group.pool, takers), []).append(cell)
        elif owner is not None:
            pool_targets[group.pool, owner] += snapshot.counts[cell]

    lots = [_lot(pool, takers, cells, snapshot) for (pool, takers), cells in members.items()]
    shares = assign(lots, {name: snapshot.weights[name] for name in snapshot.active})
    flows: list[Flow] = []
    for lot, cells, share in zip(lots, members.values(), shares, strict=True):
        pool_targets.update({(lot.pool, name): count for name, count in share.items()})
        flows += _flows(cells, share, snapshot)
    return Plan(flows, pool_targets)


def _in_order(cells: Mapping[Cell, int]) -> list[Cell]:
    """An order that depends neither on when the nodes were seen nor on the process's string hashing."""
    names = {takers: sorted(takers or ()) for takers in {group.takers for group, _ in cells}}
    rank = {takers: i for i, takers in enumerate(sorted(names, key=lambda t: (t is None, names[t])))}
    return sorted(cells, key=lambda cell: (cell[0].pool, rank[cell[0].takers], cell[1] or ""))


def _lot(pool: Pool, takers: frozenset[str], cells: list[Cell], snapshot: Snapshot) -> Lot:
    held = Counter[str]()
    for group, owner in cells:
        if owner in takers:
            held[owner] += snapshot.counts[group, owner]
    return Lot(pool, takers, sum(snapshot.counts[cell] for cell in cells), held)


def _flows(cells: list[Cell], share: Mapping[str, int], snapshot: Snapshot) -> Iterator[Flow]:
    """Owners keep all that their share allows. The rest fills the room that is left."""
    room, surplus = dict(share), {}
    for cell in cells:
        surplus[cell] = snapshot.counts[cell]
        if (owner := cell[1]) in room:
            kept = min(surplus[cell], room[owner])
            room[owner] -= kept
            surplus[cell] -= kept
    receivers = [name for name in sorted(room, reverse=True) if room[name]]
    for (group, source), count in surplus.items():
        left = count
        while left:
            target = receivers[-1]
            nodes = min(left, room[target])
            reason = must_leave(group, source, snapshot.states) or EnqueueReason.TOO_MANY_NODES
            yield Flow(group, source, target, nodes, reason)
            left -= nodes
            room[target] -= nodes
            if not room[target]:
                receivers.pop()
