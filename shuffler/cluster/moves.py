"""One record for each node's move, from the decision to the commit."""

from collections.abc import Mapping
from enum import Enum, auto
from types import MappingProxyType

from msgspec import Struct

from maintainer import Ledger, Move
from shuffler.api.handoff import Handoff, Outcome, Phase
from shuffler.cluster.changes import MoveChanged
from shuffler.runtime.broadcaster import Broadcaster
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

_NO_FAILURES: Mapping[Failure, int] = MappingProxyType({})


class MovePhase(Enum):
    """After the first, a move is under way: a new plan allows for it, for as long as it is still good."""

    PLANNED = auto()
    WRITING = auto()  # A write is in flight, or got no answer and may have landed.
    OFFERED = auto()
    RELEASING = auto()


class MoveRecord(Struct, gc=False):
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
    failures: Mapping[Failure, int] = _NO_FAILURES
    refused_by: frozenset[str] | None = None  # Not None: plans pick the node last, and avoid these targets.

    @property
    def under_way(self) -> bool:
        return self.phase is not MovePhase.PLANNED

    @property
    def releasing(self) -> bool:
        return self.handoff is not None and self.handoff.phase is Phase.RELEASING

    def end_write(self) -> None:
        """No write can still land, so only a handoff keeps the move under way."""
        if self.handoff is None:
            self.phase = MovePhase.PLANNED
        elif self.under_way:
            self.phase = MovePhase.RELEASING if self.releasing else MovePhase.OFFERED

    def decide(self, move: Move | None) -> None:
        if not (move and self.move and move.target == self.move.target):
            self.permitted, self.denial = False, None
        self.move, self.phase = move, MovePhase.PLANNED  # An old write that lands is a change like any other.


class Moves:
    """Keeps the records, and the ledger's pending moves equal to theirs."""

    def __init__(self, ledger: Ledger, changes: Broadcaster) -> None:
        self._ledger = ledger
        self._changes = changes
        self._records: dict[str, MoveRecord] = {}  # Holds no blank ones.

    def __getitem__(self, name: str) -> MoveRecord:
        """A blank one, which is not kept, if nothing is known of the node's move."""
        return self._records.get(name) or MoveRecord()

    def to_avoid(self) -> set[str]:
        """The nodes that a plan should pick last."""
        return {name for name, r in self._records.items() if r.under_way or r.refused_by is not None}

    def set(self, name: str, move: Move | None, *, quietly: bool = False) -> None:
        """Decide a move, or with None call it off."""
        self._ledger.set_move(name, move)
        record = self[name]
        record.decide(self._ledger.moves.get(name))
        self._store(name, record)
        if not quietly:
            self._changes.emit(MoveChanged(name))

    def failed(self, name: str, failure: Failure) -> int:
        """Returns how many failures of this kind the node has had in a row."""
        record = self[name]
        record.failures = {**record.failures, failure: record.failures.get(failure, 0) + 1}
        self._store(name, record)
        self._changes.emit(MoveChanged(name))
        return record.failures[failure]

    def clear_failures(self, name: str) -> None:
        if record := self._records.get(name):
            record.failures = _NO_FAILURES
            self._store(name, record)

    def observe(self, name: str, handoff: Handoff | None) -> bool:
        """Follow the node, once the ledger has. True if a refusal may have taken it off the plan."""
        record, refused = self[name], False
        if record.handoff != handoff:
            record.handoff, record.since, record.drained = handoff, now(), None
        if name not in self._ledger.moves:
            refused, record.refused_by = record.refused_by is not None, None
            record.decide(None)
        self._store(name, record)
        return refused

    def restart(self) -> dict[str, Handoff]:
        """Forget all but the handoffs, and return those. Time on standby does not count against them."""
        for name in list(self._ledger.moves):
            self.set(name, None)
        handoffs = {name: record.handoff for name, record in self._records.items() if record.handoff}
        self._records = {name: MoveRecord(handoff=handoff, since=now()) for name, handoff in handoffs.items()}
        return handoffs

    def _store(self, name: str, record: MoveRecord) -> None:
        kept = record.move or record.handoff or record.failures or record.refused_by is not None
        if kept and name in self._ledger:
            self._records[name] = record
        else:
            self._records.pop(name, None)
