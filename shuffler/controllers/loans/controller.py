"""Plans loans whenever pods or room have changed, and enters them as ordinary moves."""

from collections import Counter
from dataclasses import replace
from functools import partial

from maintainer import Move
from shuffler.cluster import changes, decisions
from shuffler.cluster.lending import Lending
from shuffler.cluster.state import ClusterState
from shuffler.controllers.loans.outcomes import Outcomes
from shuffler.planning.loans.plan import LoanPlan, Prospect
from shuffler.planning.loans.planner import plan_loans
from shuffler.runtime.timing import NEVER, Wakeup, now

_SOON = 0.5  # After a pod is marked, so that those which follow it share the plan.
_LATER = 2.0  # After any other change. In a large cluster there is always one, so it grows with the plan.
_LATER_PER_SECOND_OF_PLANNING = 30
_TICK = 5.0  # While something may come due.
_REST_PER_SECOND_OF_PLANNING = 4
_LONGEST_REST = 20.0  # A plan also takes long if the process is frozen meanwhile.
_SETBACK_MEMORY = 300.0
_POD_COST = 50  # Planning for one pod, in units of choosing among one more node.
_MOST_RETIRED = 1000


class LoanController:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._loans = state.loans
        self._outcomes = Outcomes(state)
        self._returning: set[str] = set()  # The nodes that the last plan sent home.
        self._scheduler_names: dict[str, None] = {}  # That members have had, the latest last.
        self._due, self._rested_at = NEVER, 0.0
        self._later = _LATER
        self._wakeup = Wakeup()
        subscribe = state.changes.subscribe
        subscribe(self._term_changed, changes.TermChanged)
        subscribe(self._schedulers_changed, changes.SchedulersChanged)
        subscribe(self._watch_changed, changes.PodWatchChanged)
        subscribe(self._node_changed, changes.NodeChanged, changes.MoveChanged, changes.NodeClassChanged)
        subscribe(self._pod_placed, changes.PodPlaced)
        subscribe(lambda _: self._review_within(_SOON), changes.DemandChanged, changes.Reviewed)
        subscribe(lambda _: self._review_within(self._later), changes.RoomChanged)

    async def run(self) -> None:
        while True:
            while now() < (due := max(self._due, self._rested_at)):
                await self._wakeup.wait(due)
            started, self._due = now(), NEVER
            if self._may_review():
                await self._review()
            seconds = now() - started
            self._rested_at = now() + min(_REST_PER_SECOND_OF_PLANNING * seconds, _LONGEST_REST)
            self._later = min(max(_LATER_PER_SECOND_OF_PLANNING * seconds, _LATER), _TICK)

    def _review_within(self, delay: float) -> None:
        if self._state.pods.current and now() + delay < self._due:
            self._due = now() + delay
            self._wakeup.set()

    def _term_changed(self, _: changes.TermChanged) -> None:
        self._outcomes = Outcomes(self._state)
        for table in (self._loans.planned, self._loans.arrivals, self._loans.setbacks, self._returning):
            table.clear()

    def _schedulers_changed(self, _: changes.SchedulersChanged) -> None:
        members = (each for each in self._state.schedulers.values() if each.spec.group)
        names = self._scheduler_names | {name: None for each in members for name in each.scheduler_names}
        self._scheduler_names = dict.fromkeys(list(names)[-_MOST_RETIRED:])

    def _watch_changed(self, _: changes.PodWatchChanged) -> None:
        self._review_within(0)
        if not self._state.pods.current:
            for name in [*self._loans.planned, *sorted(self._returning)]:
                self._call_off(name)

    def _node_changed(self, change: changes.NodeNews) -> None:
        if self._outcomes.node_changed(change.name):
            self._review_within(_SOON)
        else:
            self._review_within(self._later)

    def _pod_placed(self, change: changes.PodPlaced) -> None:
        self._outcomes.pod_placed(change)

    def _may_review(self) -> bool:
        """Each of these ends with a change that asks for a review."""
        state = self._state
        return (
            state.may_act and state.pods.current and state.rebalance.moves_valid and state.eligibility.ready
        )

    async def _review(self) -> None:
        state, loans, outcomes, pods = self._state, self._loans, self._outcomes, self._state.pods
        loans.setbacks = {
            n: each for n, each in loans.setbacks.items() if now() < each.until + _SETBACK_MEMORY
        }
        lending = Lending(state.ledger, state.schedulers, state.states, pods, loans)
        await lending.gather(self._scheduler_names, state.environment)
        pending = Counter(
            pod.unbound.workload for each in lending.backlogs.values() for pod in each.pods.values()
        )
        outcomes.records.follow_pending(pending, set(lending.groups.values()))
        await outcomes.judge(lending)
        snapshot = await lending.snapshot(state.environment)
        snapshot = replace(snapshot, records=outcomes.records.current(), spent=outcomes.spent(lending))
        size = sum(1 + len(each.usage.pods) for each in snapshot.nodes) + _POD_COST * len(snapshot.demand)
        plan = await state.environment.compute(partial(plan_loans, snapshot), size=size)
        if state.pods is not pods or not self._may_review():
            return
        await self._enter(plan, {each.node.name: each.owner for each in snapshot.nodes})
        state.changes.emit(changes.LoansReviewed(lending, plan))
        await self._learn(lending, plan)
        if lending.demand or state.ledger.homes or loans.arrivals:
            self._review_within(_TICK)

    async def _enter(self, plan: LoanPlan, owners: dict[str, str | None]) -> None:
        """`owners` are those that the plan assumed."""
        state, ledger, pods = self._state, self._state.ledger, self._state.pods
        moves = plan.moves(ledger.homes)
        names = {**moves, **self._loans.planned, **dict.fromkeys(sorted(self._returning))}
        self._returning.update(plan.returns)
        async for name in state.environment.in_batches(names):
            if state.pods is not pods or not self._may_review():
                return
            move, present = moves.get(name), ledger.moves.get(name)
            if move is None:
                self._call_off(name)
            elif self._stands(name, move, owners[name]) and (present is None or present.reason.of_loan):
                if present is None or (present.target, present.reason) != (move.target, move.reason):
                    state.moves.set(name, move)
                if name in plan.loans:
                    self._loans.planned[name] = plan.loans[name]

    def _stands(self, name: str, move: Move, owner: str | None) -> bool:
        state = self._state
        unchanged = name in state.ledger and state.ledger.owner(name) == owner
        return unchanged and not state.must_leave(name) and decisions.still_good(state, name, move)

    def _call_off(self, name: str) -> None:
        self._returning.discard(name)
        state, move = self._state, self._state.ledger.moves.get(name)
        if move and move.reason.of_loan and not state.must_leave(name):
            state.moves.set(name, None)

    async def _learn(self, lending: Lending, plan: LoanPlan) -> None:
        records = self._outcomes.records
        at_home = [
            (pod, verdict.node)
            for pod in lending.demand
            if (verdict := plan.verdicts.get(pod.pod)) and verdict.prospect is Prospect.AT_HOME
        ]
        sweeps = {pod.workload: lending.backlogs[pod.borrower].sweep for pod, _ in at_home}
        if overdue := records.follow_at_home(sweeps):
            unused = sorted({node for pod, node in at_home if pod.workload in overdue})
            await self._outcomes.note_unused(unused, lending)
            self._review_within(_SOON)
