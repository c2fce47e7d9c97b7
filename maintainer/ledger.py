"""Who owns each node, and which moves have been decided but not yet written."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum


class EnqueueReason(StrEnum):
    """Why a node needs work, the most urgent first."""

    NO_SCHEDULER_NAME = "NoSchedulerName"
    INACTIVE_SCHEDULER = "InactiveScheduler"
    ANNOTATION_MISMATCH = "AnnotationMismatch"
    NOT_ELIGIBLE = "NotEligible"
    TOO_MANY_NODES = "TooManyNodesInThisPartition"

    @property
    def out_of_service(self) -> bool:
        """No scheduler is using the node."""
        return self in (EnqueueReason.NO_SCHEDULER_NAME, EnqueueReason.INACTIVE_SCHEDULER)

    @property
    def disruptive(self) -> bool:
        """The node is to be taken from a live owner."""
        return self in (EnqueueReason.NOT_ELIGIBLE, EnqueueReason.TOO_MANY_NODES)


@dataclass(frozen=True, slots=True)
class Move:
    target: str
    reason: EnqueueReason
    cause: str


class Ledger:
    """Every change is O(1). An owner of None means that a node has none.

    A *partition* holds the nodes that a scheduler will own once the pending moves are written. Deciding
    on those, not on present owners, is what keeps concurrent workers from all picking the same target.
    """

    def __init__(self) -> None:
        self._owners: dict[str, str | None] = {}
        self._sizes: Counter[str | None] = Counter()  # Of `_owners`. Holds no zeros.
        self._moves: dict[str, Move] = {}  # A move's target is never the node's present owner.
        self._partitions: dict[str | None, set[str]] = {}  # Holds no empty sets.

    def __len__(self) -> int:
        return len(self._owners)

    def __contains__(self, node: str) -> bool:
        return node in self._owners

    @property
    def sizes(self) -> Mapping[str | None, int]:
        """How many nodes each owner has now."""
        return self._sizes

    @property
    def partitions(self) -> Mapping[str | None, Collection[str]]:
        return self._partitions

    @property
    def moves(self) -> Mapping[str, Move]:
        return self._moves

    def owner(self, node: str) -> str | None:
        return self._owners[node]

    def destination(self, node: str) -> str | None:
        move = self._moves.get(node)
        return move.target if move else self._owners[node]

    def set_owner(self, node: str, owner: str | None) -> None:
        """Record what the API server holds. A new owner ends the node's pending move, whoever it is."""
        if node in self._owners and self._owners[node] == owner:
            return
        self.remove(node)
        self._owners[node] = owner
        self._sizes[owner] += 1
        self._enter_partition(node)

    def remove(self, node: str) -> None:
        if node not in self._owners:
            return
        self._leave_partition(node)
        self._moves.pop(node, None)
        owner = self._owners.pop(node)
        self._sizes[owner] -= 1
        if not self._sizes[owner]:
            del self._sizes[owner]

    def set_move(self, node: str, move: Move | None) -> None:
        """Decide a move, or with None cancel it."""
        self._leave_partition(node)
        if move is None or move.target == self._owners[node]:
            self._moves.pop(node, None)
        else:
            self._moves[node] = move
        self._enter_partition(node)

    def _enter_partition(self, node: str) -> None:
        self._partitions.setdefault(self.destination(node), set()).add(node)

    def _leave_partition(self, node: str) -> None:
        destination = self.destination(node)
        self._partitions[destination].remove(node)
        if not self._partitions[destination]:
            del self._partitions[destination]
