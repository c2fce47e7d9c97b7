"""Follows the plans: what they aim for, why, and how long each takes to carry out."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from shuffler.cache import changes
from shuffler.cache.state import ClusterState
from shuffler.reporting.metrics import Metrics
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import now

log = Log(__name__)

_UNPLACEABLE = "No Active scheduler may take some nodes; they stay as they are"
_RULED_OUT = "pins, selectors or plugins rule them out"


class Progress:
    def __init__(self, state: ClusterState, metrics: Metrics) -> None:
        self._state = state
        self._metrics = metrics
        self._changed_at: float | None = None
        self._moved = False
        self.carrying_out = False  # Moves of a plan are pending, not just single placements.
        self._plan_cause: str | None = None  # Of the last exact plan that was called for.
        self.causes: dict[str, str] = {}  # Of each scheduler's last move.
        self.moved_at: dict[str, datetime] = {}  # Has the same keys.
        self.targets: Mapping[str, int] | None = None  # None until the first plan of a term.
        self.deferred = 0  # Moves that wait for the delay or for the end of a pause.
        self.unplaceable = 0
        self.refusal: str | None = None  # Why the last review could make no exact plan.
        subscribe = state.changes.subscribe
        subscribe(self._changed, *changes.INVALIDATING, changes.NodePlaced, changes.MovesPlanned)
        subscribe(self._planned, changes.MovesPlanned)
        subscribe(self._reviewed, changes.Reviewed)
        subscribe(self._check_converged, changes.NodeChanged, changes.Reviewed)
        subscribe(self._note_move, changes.Moved)
        subscribe(self._forget_deleted, changes.SchedulersChanged)

    @property
    def rebalance(self) -> str | None:
        """The cause of an exact plan that waits, or is being carried out."""
        return self._plan_cause if self.deferred or self.carrying_out else None

    def _note_move(self, change: changes.Moved) -> None:
        for name in (change.before.owner, change.move.target):
            if name and name in self._state.schedulers:
                self.causes[name], self.moved_at[name] = change.move.cause, self._state.clock()

    def _forget_deleted(self, _: changes.SchedulersChanged) -> None:
        for name in self.causes.keys() - self._state.schedulers.keys():
            del self.causes[name], self.moved_at[name]

    def _changed(self, change: changes.Change) -> None:
        if isinstance(change, changes.TermChanged):
            self.targets, self._changed_at, self._plan_cause = None, None, None
            self.causes, self.moved_at = {}, {}  # Another leader may have made later moves.
            self._moved = self.carrying_out = bool(self._state.ledger.moves)
        self._moved |= isinstance(change, (changes.NodePlaced, changes.MovesPlanned))
        if self._changed_at is None:
            self._changed_at = now()

    def _planned(self, change: changes.MovesPlanned) -> None:
        cause, reasons = change.review.describe(), Counter[str]()
        for flow in change.review.flows:
            reasons[flow.reason] += flow.nodes
        log.info("Planned moves", cause=cause, moves=reasons.total(), **reasons)
        self.carrying_out = True
        if not self._state.settings.dry_run:
            self._metrics.rebalances.inc()

    def _reviewed(self, change: changes.Reviewed) -> None:
        self._metrics.planning.observe(change.seconds)
        if (review := change.review) is None:
            return
        before, self.unplaceable = self.unplaceable, review.snapshot.unplaceable()
        self.targets = review.exact.targets
        self._plan_cause = review.cause or self._plan_cause
        self.deferred = review.unmade if self._state.rebalance.cause else 0
        if review.exact.refusal and not self.refusal:
            log.warning("No node moves for fairness; the plan is too large", why=review.exact.refusal)
        self.refusal = review.exact.refusal
        if self.unplaceable not in (0, before):
            why = _RULED_OUT if review.snapshot.active else "no scheduler is Active"
            log.warning(_UNPLACEABLE, nodes=self.unplaceable, why=why)

    def _check_converged(self, _: changes.Change) -> None:
        if self._state.ledger.moves:
            return
        self.carrying_out, self._plan_cause = False, self._plan_cause if self.deferred else None
        if self._state.rebalance.moves_valid and not self._state.rebalance.cause:
            if self._changed_at is not None and self._moved:
                self._metrics.convergence.observe(now() - self._changed_at)
            self._changed_at, self._moved = None, False
