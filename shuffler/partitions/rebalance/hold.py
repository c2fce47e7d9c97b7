"""Bounds the time for which nodes that nobody can use wait for a review.

A review that comes first saves moves. But a large one is slow, and schedulers that keep changing can make one
after another worthless. Nodes without a live owner are then placed one by one, and handoffs go on.
"""

import math
from collections.abc import Callable

from maintainer import SchedulerState
from shuffler.cache.changes import Change, ReviewOverdue, SchedulersChanged, TermChanged
from shuffler.cache.state import ClusterState
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import MOST_QUIET_PERIODS, NEVER, Wakeup, now

log = Log(__name__)

# Both from when a review could first begin.
PATIENCE = 2.0
_FIRST_PATIENCE = 30.0  # For a term's first, unless it is interrupted. It may have every node to place.


class Hold:
    """It lasts from an invalidating change until the workers have had the time to act on a review."""

    def __init__(self, state: ClusterState, may_review: Callable[[], bool]) -> None:
        self._state = state
        self._status = state.rebalance
        self._may_review = may_review
        self._settled_at = self._settled_by = self._reviewed_at = -math.inf
        self._reviewable_at = NEVER
        self._first = True
        self._inactive_at: dict[str, float] = {}  # Of those that may yet prove to be recreated.
        self._wakeup = Wakeup()
        self.notice = self._wakeup.notice

    def begin(self, settled_at: float, change: Change | None = None) -> None:
        """Call just before the pending moves become invalid."""
        for each in change.transitions if isinstance(change, SchedulersChanged) else ():
            self._status.exempt -= {each.scheduler}
            if each.after is SchedulerState.INACTIVE:
                self._inactive_at[each.scheduler] = now()
        self._first = isinstance(change, TermChanged) or (self._first and self._reviewable_at == NEVER)
        # Other changes are an operator's, or make the cache doubtful. Either is worth a new wait.
        if self._has_ended() or not isinstance(change, SchedulersChanged | None):
            self._settled_at, self._reviewable_at, self._status.exempt = settled_at, NEVER, frozenset()
            self._settled_by = now() + MOST_QUIET_PERIODS * self._state.settings.settle
        elif not self._status.exempt and now() < (settled_at := min(settled_at, self._settled_by)):
            self._settled_at, self._reviewable_at = settled_at, NEVER
        self._wakeup.set()

    def reviewed(self) -> None:
        self._reviewed_at, self._first = now(), False

    async def run(self) -> None:
        while True:
            await self._wakeup.wait(self._update())

    def _has_ended(self) -> bool:
        if not self._status.moves_valid:
            return False
        moves = self._state.moves
        waiting = (
            move.reason.out_of_service or moves[name].handoff
            for name, move in self._state.ledger.moves.items()
        )
        return now() >= self._reviewed_at + PATIENCE or not (moves.rejections or any(waiting))

    def _update(self) -> float:
        """Returns when to look again."""
        state, status, settle = self._state, self._status, self._state.settings.settle
        self._inactive_at = {name: at for name, at in self._inactive_at.items() if now() < at + settle}
        if status.moves_valid or state.settings.dry_run:
            return NEVER
        if self._reviewable_at == NEVER and not self._may_review():
            return NEVER
        if now() < self._settled_at:
            return self._settled_at
        self._reviewable_at = min(self._reviewable_at, now())
        if now() < (overdue_at := self._reviewable_at + (_FIRST_PATIENCE if self._first else PATIENCE)):
            return overdue_at
        inactive = {name for name, each in state.states.items() if each is SchedulerState.INACTIVE}
        if (exempt := frozenset([None, *inactive - self._inactive_at.keys()])) != status.exempt:
            log.recurring("Plans are slow or keep being interrupted; placing goes on without one")
            status.exempt = exempt
        state.changes.emit(ReviewOverdue())
        return min(self._inactive_at.values(), default=NEVER) + settle
