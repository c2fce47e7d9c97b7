"""Tells of each plan, in the log, the metrics and Events, and times how long it takes to carry out."""

from collections import Counter
from collections.abc import Container, Mapping

from shuffler.planning.planner import Flow, Plan, Snapshot
from shuffler.reporting.events import Events
from shuffler.reporting.metrics import Metrics
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import now

log = Log(__name__)


class Progress:
    """`events` is None in a dry run."""

    def __init__(self, metrics: Metrics, events: Events | None, schedulers: Container[str]) -> None:
        self._metrics = metrics
        self._events = events
        self._schedulers = schedulers
        self._changed_at: float | None = None
        self._moved = False
        self.carrying_out = False  # Moves of a plan are pending, not just single placements.
        self.causes: dict[str, str] = {}  # Of the last plan that changed each partition.
        self.targets: Mapping[str, int] | None = None  # None until the first plan of a term.
        self.deferred = 0  # Moves that wait for the delay or for the end of a pause.
        self.unplaceable = 0

    def expect(self, snapshot: Snapshot, best: Plan, *, deferred: bool) -> None:
        before, self.unplaceable = self.unplaceable, snapshot.unplaceable()
        self.targets, self.deferred = best.targets, best.moves if deferred else 0
        if self.unplaceable and self.unplaceable != before:
            why = "pins, selectors or plugins rule them out" if snapshot.active else "no scheduler is Active"
            log.warning(
                "No Active scheduler may take some nodes; they stay as they are",
                nodes=self.unplaceable,
                why=why,
            )

    def start_term(self) -> None:
        self.targets, self._changed_at, self._moved = None, None, False

    def changed(self, *, moving: bool = False) -> None:
        self._moved |= moving
        if self._changed_at is None:
            self._changed_at = now()

    def begun(self) -> None:
        self.changed(moving=True)
        self.carrying_out = True

    def planned(self, flows: list[Flow], cause: str) -> None:
        reasons, gains, losses = Counter[str](), Counter[str](), Counter[str]()
        for flow in flows:
            reasons[flow.reason] += flow.nodes
            gains[flow.target] += flow.nodes
            losses[flow.source or ""] += flow.nodes
        log.info("Planned moves", cause=cause, moves=reasons.total(), **reasons)
        self.begun()
        causes = self.causes | dict.fromkeys(gains | losses, cause)
        self.causes = {name: cause for name, cause in causes.items() if name in self._schedulers}
        if self._events:
            self._metrics.rebalances.inc()
            self._events.rebalancing(cause, gains, losses)

    def reviewed(self, seconds: float) -> None:
        self._metrics.planning.observe(seconds)

    def carried_out(self, *, converged: bool) -> None:
        """No move is pending. `converged` if no plan is owed either."""
        self.carrying_out = False
        if converged:
            if self._changed_at is not None and self._moved:
                self._metrics.convergence.observe(now() - self._changed_at)
            self._changed_at, self._moved = None, False
