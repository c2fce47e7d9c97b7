"""Decides when to review the partitions, and enters the moves that the review calls for.

A change to the schedulers holds writes until things have settled, and then gets an exact plan.
Nodes that come and go are placed one by one, and get an exact plan only once they drift past the tolerance.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

from maintainer import Cell, EnqueueReason, SchedulerState
from shuffler.api.groups import groups_of
from shuffler.cache import changes
from shuffler.cache.state import LOANS_ENDED, UNFINISHED, ClusterState
from shuffler.partitions import decisions
from shuffler.partitions.moves import MovePhase
from shuffler.partitions.planning.plan import Plan, make_plan
from shuffler.partitions.planning.planner import Snapshot
from shuffler.partitions.planning.rules import joined
from shuffler.partitions.rebalance.baseline import Baseline
from shuffler.partitions.rebalance.hold import Hold
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import NEVER, QuietPeriod, Wakeup, now

_REST_PER_SECOND_OF_PLANNING = 9
_ARC_COST = 4  # Planning for one class and one scheduler, in units of choosing among one more node.


class RebalanceController:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._status = state.rebalance
        self._baseline = Baseline(state)
        settings = state.settings
        self._settling = QuietPeriod(settings.settle)
        self._delay = QuietPeriod(settings.settle + settings.rebalance_delay)
        self._node_churn = QuietPeriod(settings.settle)
        self._hold = Hold(state, self._may_review)
        self._nodes_changed = False
        self._reviewed: object = None  # The last review's `_inputs`.
        self._placed = False  # A worker has placed a node since the review took its snapshot.
        self._abandoned = False  # Or has given up a move.
        self._redoing = False  # The last exact plan was overtaken by such placements.
        self._retry_at = self._rested_at = 0.0
        self._wakeup = Wakeup()  # Set when the next review may have come closer.
        self._reviewing = asyncio.Lock()
        state.changes.subscribe(self._invalidate, *changes.INVALIDATING)
        state.changes.subscribe(self._node_changed, changes.NodeChanged, changes.NodeClassChanged)
        state.changes.subscribe(self._plugins_answered, changes.PluginsAnswered)
        state.changes.subscribe(self._move_abandoned, changes.MoveAbandoned)
        state.changes.subscribe(self._node_placed, changes.NodePlaced)
        state.changes.subscribe(self._hold.notice, changes.PluginsAnswered)

    async def run(self) -> None:
        await run_all(self._review_when_due, self._hold.run)

    async def _review_when_due(self) -> None:
        while True:
            due = self._due() if self._may_review() else NEVER
            if now() >= due:
                await self.rebalance()
            await self._wakeup.wait(due)

    async def rebalance(self) -> None:
        async with self._reviewing:
            if not self._may_review():
                return
            started, status = now(), self._status
            status.replanning = status.stale
            status.stale = self._nodes_changed = False
            try:
                verdict = await self._rebalance()
            finally:
                status.replanning = False
            self._hold.reviewed()
            seconds = now() - started
            self._rested_at = now() + _REST_PER_SECOND_OF_PLANNING * seconds
            self._wakeup.set()
            self._state.changes.emit(changes.Reviewed(verdict, seconds))

    # When

    def _invalidate(self, change: changes.Change) -> None:
        state, status, settle = self._state, self._status, False
        match change:
            case changes.SchedulersChanged(transitions):
                went_quiet = transitions and all(t.after is SchedulerState.UNKNOWN for t in transitions)
                settle = state.synced and not went_quiet
            case changes.WatchChanged():  # Let the watch deliver what it has missed.
                settle = state.synced
            case changes.Synced():  # Schedulers that were there before us need no settling.
                recently = state.clock() - timedelta(seconds=state.settings.settle + 1)  # Whole seconds.
                settle = any(s.created and s.created > recently for s in state.schedulers.values())
            case changes.PolicyChanged():
                status.cause = "the policy changed"
            case changes.TermChanged():
                self._baseline = Baseline(state)
                status.cause = UNFINISHED if state.ledger.moves else LOANS_ENDED if state.lent else None
                status.partial_cause = None
                if state.settings.rebalance_delay:
                    self._delay.extend()
        self._baseline.admit_unheard()
        before, status.scheduler_changes = status.scheduler_changes, self._baseline.changes()
        if status.scheduler_changes not in ([], before):
            self._delay.extend()
        if settle:  # Last, so that a delay of 0 never ends after it, and one change gets one plan.
            self._settling.extend()
        self._hold.begin(self._settling.end, change)
        status.stale = True
        self._wakeup.set()

    def _node_changed(self, change: changes.Change) -> None:
        if not isinstance(change, changes.NodeChanged) or change.off_plan:
            self._nodes_changed = True
            self._node_churn.extend()
            self._wakeup.set()

    def _node_placed(self, _: changes.NodePlaced) -> None:
        self._placed = True

    def _plugins_answered(self, change: changes.PluginsAnswered) -> None:
        if change.recovered:
            self._redo_partial_plan()
            self._node_changed(change)
        self._wakeup.set()

    def _move_abandoned(self, change: changes.MoveAbandoned) -> None:
        self._status.cause, self._abandoned = self._status.cause or change.cause, True
        self._retry_at = now() + self._state.environment.backoff(Failure.ABANDONED, 1)
        self._wakeup.set()

    def _redo_partial_plan(self) -> None:
        self._status.cause = self._status.cause or self._status.partial_cause
        self._status.partial_cause = None

    def _may_review(self) -> bool:
        return self._state.may_act and self._state.eligibility.ready and not self._state.reading_leases

    def _due(self) -> float:
        if self._status.stale:
            return self._settling.end
        return min(
            max(self._node_churn.end, self._rested_at) if self._nodes_changed else NEVER,
            self._fair_at() if self._status.cause else NEVER,
        )

    def _fair_at(self) -> float:
        """When nodes may next move for fairness. Never on the half picture at the end of an outage."""
        state = self._state
        if state.pause or state.maintainer.recovering or state.eligibility.catching_up:
            return NEVER
        return max(self._delay.end, self._retry_at)

    # What

    async def _rebalance(self) -> Plan | None:
        state, status, baseline = self._state, self._status, self._baseline
        baseline.start()
        interrupted = await self._call_off_moves() if status.replanning else None
        status.cause = joined(baseline.changes()) or status.cause or interrupted
        baseline.note_departures()
        if not state.waiting_for_plugins:
            self._redo_partial_plan()

        frozen, verdict = state.eligibility.frozen, None
        if status.replanning or not status.cause or now() < self._fair_at():
            verdict = await self._review()
        if not (status.replanning or status.stale) and (verdict is None or verdict.rebalances):
            self._hold.begin(now())
            status.replanning = True  # An exact plan replaces the pending moves, rather than undoing them.
            await self._call_off_moves()
            frozen, verdict = state.eligibility.frozen, await self._review()
        if verdict is None:
            return None

        if verdict.rebalances:
            status.partial_cause = verdict.cause if frozen else None
            status.cause = None
            baseline.planned_exactly()
        status.scheduler_changes = baseline.changes()
        status.totals = Counter(verdict.exact.targets)
        if verdict.flows:
            await self._enter_moves(verdict)
            await self._still_stands()
        self._nodes_changed |= self._placed  # No review has seen those.
        if verdict.rebalances:
            # Placements get one more try at being exact. More could loop, while nodes keep coming.
            self._redoing = self._placed and not self._redoing
            status.cause = status.cause or (verdict.cause if self._redoing or self._abandoned else None)
        return verdict

    def _inputs(self) -> object:
        """All that a review depends on, other than the nodes."""
        state = self._state
        shares = {name: (each.weight, each.deleting) for name, each in state.schedulers.items()}
        return state.term, state.policy, state.pause, state.eligibility, dict(state.states), shares

    async def _still_stands(self) -> bool:
        """Changes that have been undone, such as a spell of Unknown, cost no plan."""
        if self._status.stale and self._inputs() == self._reviewed:
            settled_at = self._settling.end
            await asyncio.sleep(settled_at - now())
            quiet = self._settling.end == settled_at and self._may_review()
            self._status.stale = not (quiet and self._inputs() == self._reviewed)
        return not self._status.stale

    async def _review(self) -> Plan | None:
        """None if a change has made it worthless meanwhile."""
        state, status, may_rebalance = self._state, self._status, now() >= self._fair_at()
        if status.stale:
            return None
        weights = {name: scheduler.weight for name, scheduler in state.schedulers.items()}
        groups = groups_of(state.schedulers, state.ledger, state.machines.primary)
        snapshot = Snapshot.of(state.ledger, state.states, weights, state.maintainer.describe, groups)
        if stranded := decisions.stranded(state):
            left_out = Counter(
                (state.ledger.node_class(name), state.ledger.destination(name)) for name in stranded
            )
            snapshot = replace(snapshot, counts=Counter(snapshot.counts) - left_out)
        self._reviewed, self._placed, self._abandoned = self._inputs(), False, False
        tolerance = None if state.eligibility.catching_up else state.policy.tolerance
        verdict = await state.environment.compute(
            partial(make_plan, snapshot, tolerance, status.cause, state.pause, may_rebalance=may_rebalance),
            size=_ARC_COST * len({node_class for node_class, _ in snapshot.counts}) * len(snapshot.active),
        )
        if not await self._still_stands():
            return None
        status.cause = status.cause or verdict.cause
        return verdict

    async def _enter_moves(self, verdict: Plan) -> None:
        state, ledger, term = self._state, self._state.ledger, self._state.term
        sources = {(flow.node_class, flow.source) for flow in verdict.flows}
        stranded = decisions.stranded(state)
        cells = {cell: set(ledger.cells.get(cell, ())) - stranded for cell in sources}
        choose = partial(verdict.moves, cells, dict(state.scores), state.moves.to_avoid())
        chosen = await state.environment.compute(choose, size=sum(map(len, cells.values())))
        del cells, choose  # The copies are as large as the cluster, and need not outlive the choice.
        planned = verdict.snapshot.after(verdict.flows).counts
        async for name, source, move in state.environment.in_batches(chosen):
            if state.term != term:
                return
            if name not in ledger or ledger.destination(name) != source:
                continue
            if state.moves[name].under_way:
                state.changes.emit(changes.MoveAbandoned(move.cause))
            elif self._overtaken((ledger.node_class(name), move.target), planned):
                decisions.place(state, name)
            elif ledger.node_class(name).allows(move.target):
                state.moves.set(name, decisions.detour(state, name, move))
        self._nodes_changed |= not self._status.replanning  # No review has seen what the workers placed.
        state.changes.emit(changes.MovesPlanned(verdict))

    def _overtaken(self, cell: Cell, planned: Mapping[Cell, int]) -> bool:
        """Workers may have gone on placing nodes, and filled the plan's room."""
        full = len(self._state.ledger.cells.get(cell, ())) >= planned.get(cell, 0)
        return full and (self._placed or not self._status.replanning)

    async def _call_off_moves(self) -> str | None:
        """All that can be. Returns the cause of the rebalance that this interrupts, if any.

        Offers are withdrawn only when the schedulers change, or a slow one would never get to answer.
        """
        state, interrupted, withdraw = self._state, None, bool(self._baseline.changes())
        async for name in state.environment.in_batches(list(state.ledger.moves)):
            record = state.moves[name]
            stands = record.under_way and not (withdraw and record.phase is MovePhase.OFFERED)
            if record.refused_by is not None and not (record.handoff or state.must_leave(name)):
                stands = False  # It is only being retried, and another node is to move in its place.
            if (move := record.move) and not (stands and decisions.still_good(state, name, move)):
                if move.reason is EnqueueReason.TOO_MANY_NODES:
                    interrupted = move.cause
                decisions.call_off(state, name, move)
        return interrupted
