"""Bounds the time for which nodes that nobody can use wait for a plan.

A plan that comes first saves moves. But a large one is slow, and schedulers that keep changing can make one
after another worthless. Nodes without a live owner are then placed one by one, and handoffs go on.
"""

import math
from collections.abc import Callable, Mapping

from maintainer import SchedulerState
from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import RebalanceChanged
from shuffler.partitions.eligibility.controller import Eligibility
from shuffler.partitions.moves import Moves
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import MOST_QUIET_PERIODS, NEVER, Wakeup, now

log = Log(__name__)

# Both from when a plan could first begin.
PATIENCE = 2.0
_FIRST_PATIENCE = 30.0  # For a term's first, unless it is interrupted. It may have every node to place.


class PlanWait:
    """It lasts from a change that outdates the moves until the workers have had the time to act on a plan."""

    def __init__(
        self, state: ClusterState, moves: Moves, eligibility: Eligibility, moves_valid: Callable[[], bool]
    ) -> None:
        self._state = state
        self._moves = moves
        self._eligibility = eligibility
        self._moves_valid = moves_valid
        self._settled_at = self._settled_by = self._planned_at = -math.inf
        self._plannable_at = NEVER
        self._term, self._first = 0, True
        self._inactive_at: dict[str, float] = {}  # Of those that may yet prove to be recreated.
        # Empty unless a plan is overdue. Then these owners' nodes, and those in a handoff, go on without.
        self._exempt: frozenset[str | None] = frozenset()
        self._wakeup = Wakeup()
        state.changes.subscribe(self._wakeup.notice, RebalanceChanged)

    @property
    def may_plan(self) -> bool:
        return self._state.may_act and self._eligibility.round.ready and not self._state.reading_leases

    def applies_to(self, name: str, *, in_handoff: bool) -> bool:
        """True if no worker may take up this node now."""
        if self._moves_valid():
            return not self._state.may_act
        if not (self._state.may_act and self._exempt and self._eligibility.round.ready):
            return True
        stays = not (self._moves[name].move or self._moves.must_leave(name))  # It needs a repair at most.
        return not (stays or in_handoff or self._moves.ledger.owner(name) in self._exempt)

    def overdue_nodes(self) -> list[str]:
        cells = {} if self._moves_valid() else self._moves.ledger.cells
        return sorted(name for (_, to), cell in cells.items() if to in self._exempt for name in cell)

    def begin(self, settled_at: float, changed: Mapping[str, SchedulerState], *, anew: bool) -> None:
        """Call just before the pending moves become invalid, with the states that have changed.

        A change that is an operator's, or makes the cache doubtful, is worth waiting `anew`.
        """
        self._exempt = self._exempt.difference(changed)
        self._inactive_at |= {name: now() for name, to in changed.items() if to is SchedulerState.INACTIVE}
        self._first = self._term != self._state.term or (self._first and self._plannable_at == NEVER)
        self._term = self._state.term
        if anew or self._has_ended():
            self._settled_at, self._plannable_at, self._exempt = settled_at, NEVER, frozenset()
            self._settled_by = now() + MOST_QUIET_PERIODS * self._state.settings.settle
        elif not self._exempt and now() < (settled_at := min(settled_at, self._settled_by)):
            self._settled_at, self._plannable_at = settled_at, NEVER
        self._wakeup.set()

    def planned(self) -> None:
        self._planned_at, self._first = now(), False

    async def run(self, on_overdue: Callable[[], None]) -> None:
        while True:
            await self._wakeup.wait(self._update(on_overdue))

    def _has_ended(self) -> bool:
        if not self._moves_valid():
            return False
        moves = self._moves
        waiting = (
            move.reason.out_of_service or moves[name].handoff for name, move in moves.ledger.moves.items()
        )
        return now() >= self._planned_at + PATIENCE or not (moves.rejections or any(waiting))

    def _update(self, on_overdue: Callable[[], None]) -> float:
        """Returns when to look again."""
        state, settle = self._state, self._state.settings.settle
        self._inactive_at = {name: at for name, at in self._inactive_at.items() if now() < at + settle}
        if self._moves_valid() or state.settings.dry_run:
            return NEVER
        if self._plannable_at == NEVER and not self.may_plan:
            return NEVER
        if now() < self._settled_at:
            return self._settled_at
        self._plannable_at = min(self._plannable_at, now())
        if now() < (overdue_at := self._plannable_at + (_FIRST_PATIENCE if self._first else PATIENCE)):
            return overdue_at
        inactive = {name for name, each in state.states.items() if each is SchedulerState.INACTIVE}
        if (exempt := frozenset([None, *inactive - self._inactive_at.keys()])) != self._exempt:
            log.recurring("Plans are slow or keep being interrupted; placing goes on without one")
            self._exempt = exempt
        on_overdue()
        return min(self._inactive_at.values(), default=NEVER) + settle
