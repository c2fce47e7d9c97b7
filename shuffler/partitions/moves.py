"""One record for each node's move, from the decision to the commit."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from maintainer import EnqueueReason, Ledger, LedgerView, Move, NodeClass
from shuffler.api.handoff import Handoff, Outcome, Phase
from shuffler.api.objects import Node
from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import MoveChanged, Moved
from shuffler.partitions.planning import rules
from shuffler.partitions.view import Rejection
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

_MOST_FAILURES = 3  # Fewer may be bad luck.


class MovePhase(Enum):
    """After the first, a move is under way: a new plan allows for it, for as long as it is still good."""

    PLANNED = auto()
    WRITING = auto()  # A write is in flight, or got no answer and may have landed.
    OFFERED = auto()
    RELEASING = auto()


class MoveRecord(Struct, frozen=True, gc=False):
    """Nothing in it needs to survive the process. A new leader starts from the handoff annotation."""

    move: Move | None = None  # The target, reason and cause. None once it is called off.
    phase: MovePhase = MovePhase.PLANNED
    permitted: bool = False  # This or the next is the verdict of `reserve` and `permit`, once it is in.
    denial: str | None = None
    # What the node shows. It may be left from an earlier move, and is then aborted.
    handoff: Handoff | None = None
    since: float = 0.0  # When this leader first saw the handoff's phase.
    drained: Outcome | None = None  # How the wait for the old owner's pods has ended.
    # These outlast a move that is called off, so that planning it again does not reset the backoff.
    failures: Mapping[Failure, int] = {}
    erring_since: float = 0.0  # When its errors became too many to be bad luck.
    refused_by: frozenset[str] | None = None  # Not None: plans pick the node last, and avoid these targets.
    needs_dry_run: bool = False  # Its commit has kept failing, so no handoff begins before one passes.

    @property
    def under_way(self) -> bool:
        return self.phase is not MovePhase.PLANNED

    def keeps_failing(self, *kinds: Failure) -> bool:
        return bool(self.failures) and any(self.failures.get(kind, 0) >= _MOST_FAILURES for kind in kinds)

    @property
    def releasing(self) -> bool:
        return self.handoff is not None and self.handoff.phase is Phase.RELEASING


_NO_RECORD = MoveRecord()


class Moves:
    """The one writer of the ledger and the records. Only the leader's has moves."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._term = 0
        self._ledger = Ledger()
        self._pending = self._ledger.moves
        self._records: dict[str, MoveRecord] = {}  # Only those that say more than the ledger does.
        self._rejections: dict[str, Rejection] = {}
        self._committed_at = -math.inf  # Of the last move of any node.
        self.ledger: LedgerView = self._ledger
        self.rejections: Mapping[str, Rejection] = self._rejections

    def __getitem__(self, name: str) -> MoveRecord:
        return self._records.get(name) or MoveRecord(self._pending.get(name))

    def must_leave(self, name: str) -> EnqueueReason | None:
        return rules.must_leave(self._ledger.node_class(name), self._ledger.owner(name), self._state.states)

    def to_avoid(self) -> set[str]:
        """The nodes that a plan should pick last."""
        return {name for name, r in self._records.items() if r.under_way or r.refused_by is not None}

    def stranded(self) -> set[str]:
        """The nodes that must leave and cannot be written. Plans leave them out, to be fair without them."""
        return {name for name, each in self._rejections.items() if each.lasting and self.must_leave(name)}

    # Following the cache

    def follow_node(self, name: str) -> bool:
        """True if it has come, gone or changed hands in a way that no plan or placement foresaw."""
        ledger, record = self._ledger, self._records.get(name, _NO_RECORD)
        if (node := self._state.machines.primary(name)) is None:
            known = name in ledger
            ledger.remove(name)
            self._records.pop(name, None)
            return known
        expected = (ledger.destination(name),) if name in ledger else ()
        ledger.set_owner(name, self._state.maintainer.owners[name])  # A new owner ends the pending move.
        if record.handoff != (handoff := Handoff.of(node)):
            self._update(name, handoff=handoff, since=now() if handoff else 0.0, drained=None)
        if name in self._records and name not in self._pending:
            self._update(
                name, move=None, phase=MovePhase.PLANNED, permitted=False, denial=None, refused_by=None
            )
            if record.refused_by is not None:
                return True
        return expected != (ledger.destination(name),)

    def follow(self) -> None:
        """A new leader takes over the handoffs that the nodes show. Its first plan may call them off."""
        if self._term == self._state.term:
            return
        self._term = self._state.term
        for name in list(self._pending):
            self.set(name, None)
        self._rejections.clear()
        handoffs = {name: record.handoff for name, record in self._records.items() if record.handoff}
        # Time on standby does not count against them.
        self._records = {name: MoveRecord(handoff=handoff, since=now()) for name, handoff in handoffs.items()}
        for name, handoff in handoffs.items() if self._term else ():
            self.set(name, rules.resumed(handoff, self.must_leave(name), rules.UNFINISHED))
            self.begin_write(name)

    # Deciding

    def set(self, name: str, move: Move | None, *, quietly: bool = False) -> None:
        """Decide a move, or with None call it off. An old write that lands is a change like any other."""
        self._ledger.set_move(name, move)
        if record := self._records.get(name):
            move = self._pending.get(name)
            if not (move and record.move and move.target == record.move.target):
                self._update(name, permitted=False, denial=None)
            self._update(name, move=move, phase=MovePhase.PLANNED)
        if not quietly:
            self._tell(name)

    def set_node_class(self, name: str, node_class: NodeClass) -> None:
        self._ledger.set_node_class(name, node_class)

    def set_refused_by(self, name: str, targets: Iterable[str]) -> None:
        self._update(name, refused_by=frozenset(targets))

    # Carrying out

    def set_verdict(self, name: str, *, permitted: bool, denial: str | None = None) -> None:
        self._update(name, permitted=permitted, denial=denial)

    def begin_write(self, name: str) -> None:
        self._update(name, phase=MovePhase.WRITING)

    def end_write(self, name: str) -> None:
        """No write can still land, so only a handoff keeps the move under way."""
        if (record := self._records.get(name)) and record.under_way:
            in_handoff = MovePhase.RELEASING if record.releasing else MovePhase.OFFERED
            self._update(name, phase=in_handoff if record.handoff else MovePhase.PLANNED)

    def drained(self, name: str, outcome: Outcome) -> None:
        self._update(name, drained=outcome)
        self._tell(name)

    def committed(self, before: Node, move: Move) -> None:
        self._committed_at = now()
        self._state.changes.emit(Moved(before, move))

    # Failing

    def failed(self, name: str, failure: Failure) -> int:
        """Returns how many failures of this kind the node has had in a row."""
        count = self[name].failures.get(failure, 0) + 1
        self._update(name, failures={**self[name].failures, failure: count})
        if failure is Failure.ERROR and count == _MOST_FAILURES:
            self._update(name, erring_since=now())
        self._tell(name)
        return count

    def rejected(self, name: str, answer: str) -> None:
        before = self._rejections.get(name) or Rejection(answer, now())
        long_ago = now() >= before.since + self._state.settings.handoff_timeout
        lasting = name in self._pending and long_ago and self._committed_at > before.since
        self._rejections[name] = Rejection(answer, before.since, before.lasting or lasting)
        self._update(name, needs_dry_run=True)

    def dry_run_passed(self, name: str) -> None:
        self._update(name, needs_dry_run=False)

    def restart_backoff(self, name: str) -> None:
        self._update(name, failures={}, erring_since=0.0)

    def needs_no_write(self, name: str) -> None:
        self._rejections.pop(name, None)

    def forget_failures(self, name: str) -> None:
        self._update(name, failures={}, erring_since=0.0, needs_dry_run=False)
        if self._rejections.pop(name, None):
            self._tell(name)

    def _update(self, name: str, **fields: object) -> None:
        record = replace(self[name], **fields)
        if record != MoveRecord(record.move) and name in self._ledger:
            self._records[name] = record
        else:
            self._records.pop(name, None)

    def _tell(self, name: str) -> None:
        self._state.changes.emit(MoveChanged(name))
