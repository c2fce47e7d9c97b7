"""Decides when to plan.

A change to the schedulers holds all placing until things have settled, and then gets an exact plan.
Nodes that come and go are placed one by one, and get a plan only once they drift past the tolerance.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from maintainer import SchedulerMaintainer, SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.cluster.moves import Moves, joined
from shuffler.controllers.rebalance.baseline import Membership
from shuffler.planning.drift import drift
from shuffler.planning.planner import Plan, Snapshot, plan
from shuffler.reporting.progress import Progress
from shuffler.runtime.timing import NEVER, QuietPeriod, Wakeup, now
from shuffler.settings import DEFAULT_TOLERANCE, Settings

_RETRY = 1.0
_LARGEST_INLINE_PLAN = 500  # Groups times schedulers. A larger one may take long enough to need a thread.
_REST_PER_SECOND_OF_PLANNING = 9


class Decisions(Protocol):
    """How far the plugins have got with the nodes."""

    @property
    def frozen(self) -> int: ...

    @property
    def catching_up(self) -> bool: ...


class Rebalancer:
    def __init__(
        self,
        maintainer: SchedulerMaintainer,
        schedulers: Mapping[str, Scheduler],
        settings: Settings,
        progress: Progress,
        decisions: Decisions,
        on_move: Callable[[str], None],
    ) -> None:
        self._maintainer = maintainer
        self._ledger = maintainer.ledger
        self._schedulers = schedulers
        self._delays = bool(settings.rebalance_delay)
        self._progress = progress
        self._decisions = decisions
        self._membership = Membership(maintainer, schedulers)
        self._last_changes: list[str] = []
        self._settling = QuietPeriod(settings.settle)
        self._delay = QuietPeriod(settings.settle + settings.rebalance_delay)
        self._node_churn = QuietPeriod(settings.settle)
        self._retry_at = self._rested_at = 0.0
        self._disturbed = True  # Pending moves may be wrong, and nothing may be placed, until the next plan.
        self._replanning = False  # The pending moves are being replaced.
        self._nodes_changed = False
        self._owed: str | None = None  # The cause of an exact plan that has yet to be carried out.
        self._partial: str | None = None  # The cause of one that had to leave out frozen nodes.
        self.moves = Moves(maintainer, schedulers, progress, on_move, self._plan_again)
        self.wakeup = Wakeup()  # Set when `due` may have come closer.
        self.tolerance = DEFAULT_TOLERANCE

    @property
    def placing(self) -> bool:
        return not self._disturbed and not self._replanning

    @property
    def balanced(self) -> bool:
        busy = self._replanning or self._progress.carrying_out
        return not (busy or self._owed or self._membership.changes())

    @property
    def waiting_for_plugins(self) -> bool:
        return self._partial is not None and bool(self._decisions.frozen or self._decisions.catching_up)

    @property
    def due(self) -> float:
        """When `rebalance` next has something to do."""
        if self._disturbed:
            return self._settling.end
        return min(
            max(self._node_churn.end, self._rested_at) if self._nodes_changed else NEVER,
            self._fair_at if self._owed else NEVER,
        )

    @property
    def _fair_at(self) -> float:
        """When nodes may next move for fairness. Never on the half picture at the end of an outage."""
        if self.moves.pause or self._maintainer.recovering or self._decisions.catching_up:
            return NEVER
        return max(self._delay.end, self._retry_at)

    def start_term(self) -> None:
        self._membership.known, self._owed, self._partial = False, None, None
        self._progress.start_term()
        self.moves.clear()
        if self._delays:
            self._delay.extend()
        self.disturb(settle=False)

    def disturb(self, *, settle: bool, exact: str | None = None) -> None:
        """The schedulers or the policy may have changed. `exact` is a cause for an exact plan in any case."""
        self._disturbed, self._owed = True, exact or self._owed
        self.wakeup.set()
        self._progress.changed()
        if settle:
            self._settling.extend()
        self._membership.admit_unheard()
        changes = self._membership.changes()
        if changes and changes != self._last_changes:
            self._delay.extend()
        self._last_changes = changes

    def nodes_changed(self) -> None:
        self._nodes_changed = True
        self._node_churn.extend()
        self.wakeup.set()

    def plugins_recovered(self) -> None:
        self._owe_partial()
        self.nodes_changed()

    def check_converged(self) -> None:
        if not self._ledger.moves:
            self._progress.carried_out(converged=self.placing and not self._owed)

    async def rebalance(self) -> None:
        started = now()
        self._replanning, self._disturbed, self._nodes_changed = self._disturbed, False, False
        try:
            await self._rebalance()
        finally:
            self._replanning = False
        self._progress.reviewed(now() - started)
        self._rested_at = now() + _REST_PER_SECOND_OF_PLANNING * (now() - started)
        self.check_converged()

    async def _rebalance(self) -> None:
        if not self._membership.known:
            self._membership.take_as_found()
        interrupted = await self._cancel() if self._replanning else None
        self._owed = joined(self._membership.changes()) or self._owed or interrupted
        self._membership.note_departures()
        if not self.waiting_for_plugins:
            self._owe_partial()
        if not self._may_even_out():
            held = await self._place_leavers()
            snapshot = self._snapshot()
            review = await _plan(snapshot)
            found = None if self._owed else held or await self._drift(snapshot, review)
            if self._disturbed:
                return
            self._owed = self._owed or found
            self._progress.expect(snapshot, review, deferred=bool(self._owed))
        if self._may_even_out():
            await self._even_out()

    async def _cancel(self) -> str | None:
        """Offers are withdrawn only when the schedulers change, or a slow one would never get to answer."""
        return await self.moves.cancel(offers=bool(self._membership.changes()))

    def _may_even_out(self) -> bool:
        return bool(self._owed) and now() >= self._fair_at and not self._disturbed

    async def _place_leavers(self) -> str | None:
        """Move the nodes that cannot stay. Returns why some must, if a pause holds them."""
        snapshot = self._snapshot()
        if not snapshot.leaving():
            return None
        flows = (await _plan(snapshot, rebalance=False)).flows
        if self._disturbed:
            return None
        await self.moves.adopt([flow for flow in flows if self.moves.allowed(flow.source)], self._owed)
        held = (flow for flow in flows if not self.moves.allowed(flow.source))
        return next((self.moves.why_leaving(flow.source, flow.reason) for flow in held), None)

    async def _even_out(self) -> None:
        self._replanning = True
        await self._cancel()
        snapshot, partial = self._snapshot(), self._decisions.frozen
        exact = await _plan(snapshot)
        if not self._disturbed:
            cause, self._owed = self._owed, None
            self._partial = cause if partial else None
            self._membership.planned_exactly()
            self._progress.expect(snapshot, exact, deferred=False)
            await self.moves.adopt(exact.flows, cause)

    async def _drift(self, snapshot: Snapshot, review: Plan) -> str | None:
        found = None if self._decisions.catching_up else drift(snapshot, review, self.tolerance)
        # Partitions that are fair all together need not be fair among the few that are back from an outage.
        silent = [name for name in self._membership.unknown_owners() if snapshot.weights.get(name)]
        if found and silent:
            everyone = replace(
                snapshot, states={**snapshot.states, **dict.fromkeys(silent, SchedulerState.ACTIVE)}
            )
            return drift(everyone, await _plan(everyone), self.tolerance) and found
        return found

    def _owe_partial(self) -> None:
        self._owed, self._partial = self._owed or self._partial, None

    def _plan_again(self, cause: str) -> None:
        self._owed, self._retry_at = self._owed or cause, max(self._retry_at, now() + _RETRY)
        self.wakeup.set()

    def _snapshot(self) -> Snapshot:
        weights = {name: scheduler.weight for name, scheduler in self._schedulers.items()}
        return Snapshot.of(self._ledger, self._maintainer.states, weights)


async def _plan(snapshot: Snapshot, *, rebalance: bool = True) -> Plan:
    """A long plan must not starve the event loop, or the leader Lease lapses."""
    if len({group for group, _ in snapshot.counts}) * len(snapshot.active) <= _LARGEST_INLINE_PLAN:
        return plan(snapshot, rebalance=rebalance)
    return await asyncio.to_thread(plan, snapshot, rebalance=rebalance)
