"""Who owns each node, and which moves have been decided but not yet written."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, TypeVar


class EnqueueReason(StrEnum):
    """Why a node needs work, the most urgent first."""

    NO_SCHEDULER_NAME = "NoSchedulerName"
    INACTIVE_SCHEDULER = "InactiveScheduler"
    ANNOTATION_MISMATCH = "AnnotationMismatch"
    NOT_ELIGIBLE = "NotEligible"
    POD_UNSCHEDULABLE = "PodUnschedulable"
    TOO_MANY_NODES = "TooManyNodesInThisPartition"
    LOAN_ENDED = "LoanEnded"

    @property
    def out_of_service(self) -> bool:
        """No scheduler is using the node."""
        return self in (EnqueueReason.NO_SCHEDULER_NAME, EnqueueReason.INACTIVE_SCHEDULER)

    @property
    def disruptive(self) -> bool:
        """The node is to be taken from a live owner."""
        return self in (EnqueueReason.NOT_ELIGIBLE, EnqueueReason.TOO_MANY_NODES) or self.of_loan

    @property
    def of_loan(self) -> bool:
        """The node is to be lent or returned, which changes nobody's share."""
        return self in _OF_LOAN


_OF_LOAN = frozenset([EnqueueReason.POD_UNSCHEDULABLE, EnqueueReason.LOAN_ENDED])


@dataclass(frozen=True, slots=True)
class Move:
    target: str
    reason: EnqueueReason
    cause: str


Pool = tuple[str, ...]

CONTROL_PLANE = "(control-plane)"  # The last part of such a node's pool. No label can have this value.


def is_control_plane(pool: Pool) -> bool:
    return pool[-1:] == (CONTROL_PLANE,)


class NodeClass(NamedTuple):
    """All that a plan needs to know about a node. Nodes of one class are interchangeable."""

    pool: Pool = ()
    takers: frozenset[str] | None = None  # The schedulers that may own it. None: any.

    def allows(self, scheduler: str) -> bool:
        return self.takers is None or scheduler in self.takers


Group = NodeClass  # Its first name, which `Ledger.group` and `Decision.group` still bear.

Cell = tuple[NodeClass, str | None]  # With a destination.

_UNCONSTRAINED = NodeClass()
_Key = TypeVar("_Key")


class Ledger:
    """Every change is O(1). An owner of None means that a node has none.

    A node's *destination* is its owner once the pending moves are written. Deciding on destinations, not
    on present owners, is what keeps concurrent workers from all picking the same target. But a node that is
    lent, or is about to be, has its *home* for a destination, so that no plan sees a loan.
    """

    def __init__(self) -> None:
        self._owners: dict[str, str | None] = {}
        self._groups: dict[str, NodeClass] = {}  # Has the same keys as `_owners`.
        self._moves: dict[str, Move] = {}  # A move's target is never the node's present owner.
        self._loan_moves = 0
        self._homes: dict[str, str] = {}  # Of the nodes that are lent.
        # These seven hold no zeros and no empty sets.
        self._lent: dict[str, int] = {}
        self._borrowed: dict[str, int] = {}
        self._sizes: dict[str | None, int] = {}
        self._loads: dict[str | None, int] = {}
        self._control_plane_loads: dict[str | None, int] = {}
        self._pool_loads: dict[tuple[Pool, str | None], int] = {}
        self._cells: dict[Cell, set[str]] = {}

    def __len__(self) -> int:
        return len(self._owners)

    def __iter__(self) -> Iterator[str]:
        return iter(self._owners)

    def __contains__(self, node: str) -> bool:
        return node in self._owners

    @property
    def sizes(self) -> Mapping[str | None, int]:
        """How many nodes each owner has now."""
        return self._sizes

    @property
    def loads(self) -> Mapping[str | None, int]:
        """How many nodes each destination has."""
        return self._loads

    @property
    def control_plane_loads(self) -> Mapping[str | None, int]:
        """How many of those are control-plane nodes."""
        return self._control_plane_loads

    @property
    def pool_loads(self) -> Mapping[tuple[Pool, str | None], int]:
        return self._pool_loads

    @property
    def cells(self) -> Mapping[Cell, Collection[str]]:
        """The nodes of each class and destination."""
        return self._cells

    @property
    def moves(self) -> Mapping[str, Move]:
        return self._moves

    @property
    def moves_of_shares(self) -> int:
        """How many of the moves are no loan and no return."""
        return len(self._moves) - self._loan_moves

    @property
    def homes(self) -> Mapping[str, str]:
        """Of the nodes that are lent."""
        return self._homes

    @property
    def lent(self) -> Mapping[str, int]:
        """How many of those each home has."""
        return self._lent

    @property
    def borrowed(self) -> Mapping[str, int]:
        """How many of those each owner has."""
        return self._borrowed

    def owner(self, node: str) -> str | None:
        return self._owners[node]

    def group(self, node: str) -> NodeClass:
        return self._groups[node]

    def destination(self, node: str) -> str | None:
        move = self._moves.get(node)
        return (
            move.target if move and move.reason not in _OF_LOAN else self._homes.get(node, self._owners[node])
        )

    def set_owner(self, node: str, owner: str | None) -> None:
        """Record what the API server holds. A new owner ends the node's pending move, and its loan."""
        if node not in self._owners:
            self._groups[node] = _UNCONSTRAINED
        elif self._owners[node] == owner:
            return
        else:
            self._leave_cell(node)
            self._set_move(node, None)
            self._set_home(node, None)
            _count(self._sizes, self._owners[node], -1)
        self._owners[node] = owner
        _count(self._sizes, owner, 1)
        self._enter_cell(node)

    def remove(self, node: str) -> None:
        if node in self._owners:
            self._leave_cell(node)
            self._set_move(node, None)
            self._set_home(node, None)
            del self._groups[node]
            _count(self._sizes, self._owners.pop(node), -1)

    def set_group(self, node: str, group: NodeClass) -> None:
        self._leave_cell(node)
        self._groups[node] = group
        self._enter_cell(node)

    def set_move(self, node: str, move: Move | None) -> None:
        """Decide a move, or with None cancel it."""
        self._leave_cell(node)
        self._set_move(node, move if move and move.target != self._owners[node] else None)
        self._enter_cell(node)

    def set_home(self, node: str, home: str | None) -> None:
        """Record that a node which has an owner is lent to it, or with None that it is not."""
        if home != self._homes.get(node):
            self._leave_cell(node)
            self._set_home(node, home)
            self._enter_cell(node)

    def _set_move(self, node: str, move: Move | None) -> None:
        if old := self._moves.get(node):
            self._loan_moves -= old.reason.of_loan
        if move:
            self._moves[node] = move
            self._loan_moves += move.reason.of_loan
        elif old:
            del self._moves[node]

    def _set_home(self, node: str, home: str | None) -> None:
        for each, change in ((self._homes.pop(node, None), -1), (home, 1)):
            if each is not None:
                _count(self._lent, each, change)
                _count(self._borrowed, self._owners[node] or "", change)
        if home is not None:
            self._homes[node] = home

    def _enter_cell(self, node: str) -> None:
        cell = self._groups[node], self.destination(node)
        self._cells.setdefault(cell, set()).add(node)
        self._count_load(cell, 1)

    def _leave_cell(self, node: str) -> None:
        cell = self._groups[node], self.destination(node)
        self._cells[cell].remove(node)
        if not self._cells[cell]:
            del self._cells[cell]
        self._count_load(cell, -1)

    def _count_load(self, cell: Cell, change: int) -> None:
        group, destination = cell
        _count(self._loads, destination, change)
        _count(self._pool_loads, (group.pool, destination), change)
        if is_control_plane(group.pool):
            _count(self._control_plane_loads, destination, change)


def _count(counts: dict[_Key, int], key: _Key, change: int) -> None:
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        del counts[key]
