"""What has happened to single nodes since the last plan, and calls for another."""

from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import RebalanceChanged
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import QuietPeriod, Wakeup, now


class Demand:
    """The other parts report through its methods. Only the rebalance, as it plans, clears the fields."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self.cause: str | None = None  # Of an exact plan that is due.
        self.partial_cause: str | None = None  # Of one that had to leave out frozen nodes.
        self.nodes_changed = False
        self.churn = QuietPeriod(state.settings.settle)
        self.placed = False  # A worker has placed a node since the plan took its snapshot.
        self.abandoned = False  # Or has given up a move.
        self.retry_at = 0.0
        self.wakeup = Wakeup()  # Set when the next plan may have come closer.

    def off_plan(self) -> None:
        self.nodes_changed = True
        self.churn.extend()
        self.wakeup.set()

    def node_placed(self) -> None:
        self.placed = True

    def move_abandoned(self, cause: str) -> None:
        """A move for fairness will not be made, so another node should move in its place."""
        self.cause, self.abandoned = self.cause or cause, True
        self.retry_at = now() + self._state.environment.backoff(Failure.ABANDONED, 1)
        self.wakeup.set()

    def plugins_answered(self, *, recovered: bool) -> None:
        """Plans need wait for them no longer. One that has `recovered` has got through the frozen nodes."""
        if recovered:
            self.redo_partial_plan()
            self.off_plan()
        self.wakeup.set()
        self._state.changes.emit(RebalanceChanged())

    def redo_partial_plan(self) -> None:
        self.cause, self.partial_cause = self.cause or self.partial_cause, None
