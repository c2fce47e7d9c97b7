"""One record for each node's move, from the decision to the commit."""

import math
from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from maintainer import Ledger, Move
from shuffler.api.handoff import Handoff, Outcome, Phase
from shuffler.cache.changes import MoveChanged
from shuffler.runtime.broadcaster import Broadcaster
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
    refused_by: frozenset[str] | None = None  # Not None: plans pick the node last, and avoid these targets.
    needs_dry_run: bool = False  # Its commit has kept failing, so no handoff begins before one passes.

    @property
    def under_way(self) -> bool:
        return self.phase is not MovePhase.PLANNED

    def keeps_failing(self, *kinds: Failure) -> bool:
        return any(self.failures.get(kind, 0) >= _MOST_FAILURES for kind in kinds)

    @property
    def releasing(self) -> bool:
        return self.handoff is not None and self.handoff.phase is Phase.RELEASING


class Rejection(Struct, frozen=True, gc=False):
    answer: str  # The API server's last.
    since: float
    lasting: bool = False  # It has gone on for long while other nodes moved, so it is no outage.


class Moves:
    """Keeps the records, and the ledger's pending moves equal to theirs."""

    def __init__(self, ledger: Ledger, changes: Broadcaster) -> None:
        self._ledger = ledger
        self._pending = ledger.moves
        self._changes = changes
        self._records: dict[str, MoveRecord] = {}  # Only those that say more than the ledger does.
        self.rejections: dict[str, Rejection] = {}  # The nodes that need a write, which keeps being rejected.
        self.committed_at = -math.inf  # Of the last move of any node.

    def __getitem__(self, name: str) -> MoveRecord:
        return self._records.get(name) or MoveRecord(self._pending.get(name))

    def to_avoid(self) -> set[str]:
        """The nodes that a plan should pick last."""
        return {name for name, r in self._records.items() if r.under_way or r.refused_by is not None}

    def set(self, name: str, move: Move | None, *, quietly: bool = False) -> None:
        """Decide a move, or with None call it off. An old write that lands is a change like any other."""
        self._ledger.set_move(name, move)
        if record := self._records.get(name):
            move = self._pending.get(name)
            if not (move and record.move and move.target == record.move.target):
                self.update(name, permitted=False, denial=None)
            self.update(name, move=move, phase=MovePhase.PLANNED)
        if not quietly:
            self._changes.emit(MoveChanged(name))

    def update(self, name: str, **fields: object) -> None:
        record = replace(self[name], **fields)
        if record != MoveRecord(record.move) and name in self._ledger:
            self._records[name] = record
        else:
            self._records.pop(name, None)

    def end_write(self, name: str) -> None:
        """No write can still land, so only a handoff keeps the move under way."""
        if (record := self[name]).under_way:
            in_handoff = MovePhase.RELEASING if record.releasing else MovePhase.OFFERED
            self.update(name, phase=in_handoff if record.handoff else MovePhase.PLANNED)

    def failed(self, name: str, failure: Failure) -> int:
        """Returns how many failures of this kind the node has had in a row."""
        count = self[name].failures.get(failure, 0) + 1
        self.update(name, failures={**self[name].failures, failure: count})
        self._changes.emit(MoveChanged(name))
        return count

    def forget_failures(self, name: str) -> None:
        self.update(name, failures={}, needs_dry_run=False)
        if self.rejections.pop(name, None):
            self._changes.emit(MoveChanged(name))

    def observe(self, name: str, handoff: Handoff | None) -> bool:
        """Follow the node, once the ledger has. True if a refusal may have taken it off the plan."""
        record = self[name]
        if record.handoff != handoff:
            self.update(name, handoff=handoff, since=now() if handoff else 0.0, drained=None)
        if name in self._pending:
            return False
        if name in self._records:
            self.update(
                name, move=None, phase=MovePhase.PLANNED, permitted=False, denial=None, refused_by=None
            )
        return record.refused_by is not None

    def restart(self) -> dict[str, Handoff]:
        """Forget all but the handoffs, and return those. Time on standby does not count against them."""
        for name in list(self._pending):
            self.set(name, None)
        self.rejections.clear()
        handoffs = {name: record.handoff for name, record in self._records.items() if record.handoff}
        self._records = {name: MoveRecord(handoff=handoff, since=now()) for name, handoff in handoffs.items()}
        return handoffs
