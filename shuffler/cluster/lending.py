"""Puts pods, loans and partitions together for the loan planner. The controller and the commands share it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from maintainer import Ledger, SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.api.scheduling import PendingState, Workload
from shuffler.cluster.loans import Loans
from shuffler.cluster.pods import PendingPod, Pods
from shuffler.planning.groups import serving, was_for_group
from shuffler.planning.loans.plan import Prospect, Verdict
from shuffler.planning.loans.rules import reason_to_leave
from shuffler.planning.loans.snapshot import Demand, Member, NodeState, Snapshot
from shuffler.planning.rules import States
from shuffler.runtime.environment import PRODUCTION, Environment
from shuffler.runtime.timing import now

# kube-scheduler's sweep comes every 30 s, and takes the pods that have waited for 10 s.
SWEEP = 40.0
_RETRY = 0.02  # For each pod of a sweep, at its default of 50 requests a second.
_MOST_RETIRED_NAMES = 100
_NODE_COST = 5  # Its pods may have to be summed.
_LONGEST_DEFERRAL = 30.0
_MOST_QUEUED = 200  # Of each member, as a sample.
_STATES = {
    Prospect.AT_HOME: PendingState.QUEUED,
    Prospect.UP_TO_SCHEDULER: PendingState.QUEUED,
    Prospect.NO_ROOM: PendingState.FITS_NOWHERE,
    Prospect.GANG: PendingState.FITS_NOWHERE,
}


@dataclass(slots=True)
class Backlog:
    """One member's pending pods, or those of a retired member's name."""

    pods: dict[str, PendingPod] = field(default_factory=dict)
    unschedulable: int = 0

    @property
    def sweep(self) -> float:
        """How long its scheduler may take to retry them all."""
        return SWEEP + _RETRY * self.unschedulable


class Lending:
    """One look. It is for `gather` to fill."""

    def __init__(
        self, ledger: Ledger, schedulers: Mapping[str, Scheduler], states: States, pods: Pods, loans: Loans
    ) -> None:
        self._ledger, self._pods, self._loans = ledger, pods, loans
        self._schedulers, self._states = dict(schedulers), states
        self.groups = {name: each.spec.group for name, each in schedulers.items() if each.spec.group}
        self.backlogs = {name: Backlog() for name in self.groups}
        self.demand: list[Demand] = []
        self._queued: list[Demand] = []

    async def gather(self, retired: Collection[str] = (), environment: Environment = PRODUCTION) -> None:
        """`retired` are scheduler names that members are known to have had."""
        served_by, groups = serving(self._schedulers.values(), self._states), set(self.groups.values())
        async for name in environment.in_batches(list(self._pods.pending)):
            if (pod := self._pods.pending.get(name)) is None:
                continue
            workload = pod.unbound.workload
            if (member := served_by.get(workload.scheduler_name)) is None:
                member = self._retired_member(workload, retired, groups)
            if member is not None and (backlog := self.backlogs.get(member)):
                backlog.pods[name] = pod
                backlog.unschedulable += pod.unbound.unschedulable
                if self._state_of(member) is SchedulerState.ACTIVE:
                    self._add(name, pod, member)

    def _add(self, name: str, pod: PendingPod, member: str) -> None:
        backlog, awaited = self.backlogs[member], self._pods.awaited_node(name)
        if awaited and awaited in self._ledger and self._ledger.owner(awaited) == member:
            return
        if pod.marked_at is not None and pod.needs_node:
            overdue = now() >= pod.marked_at + _LONGEST_DEFERRAL
            self.demand.append(self._pods.demand(name, member, overdue=overdue))
        elif not pod.unbound.unschedulable and len(backlog.pods) - backlog.unschedulable <= _MOST_QUEUED:
            self._queued.append(self._pods.demand(name, member))

    async def snapshot(self, environment: Environment = PRODUCTION) -> Snapshot:
        names = list(self._pods.nodes if self.demand else self._ledger.homes)
        nodes = [
            node
            async for name in environment.in_batches(names, _NODE_COST)
            if (node := self.node_state(name))
        ]
        shunned = {setback.owner for setback in self._loans.setbacks.values()}
        members = {
            name: Member(
                group, state is SchedulerState.ACTIVE, len(self.backlogs[name].pods), name in shunned
            )
            for name, group in self.groups.items()
            if (state := self._state_of(name)) in (SchedulerState.ACTIVE, SchedulerState.UNKNOWN)
        }
        demand, queued = (
            [pod for pod in pods if pod.borrower in members] for pods in (self.demand, self._queued)
        )
        return Snapshot(nodes, members, demand, queued=queued)

    def node_state(self, name: str) -> NodeState | None:
        ledger, loans, time = self._ledger, self._loans, now()
        if (node := self._pods.nodes.get(name)) is None:
            return None
        if name not in ledger or (owner := ledger.owner(name)) is None or owner not in self.groups:
            return NodeState(node, self._pods.usage(name))
        stored = loans.stored[name] if name in ledger.homes else None
        planned, arrival = loans.planned.get(name), loans.arrivals.get(name)
        setback = loans.setbacks.get(name)
        brought_for = {pod.workload for pod in planned.pods} if planned else ()
        return NodeState(
            node,
            self._pods.usage(name),
            owner,
            ledger.group(name).takers,
            home=stored.loan.home if stored else None,
            due=bool(stored and stored.due_at <= time),
            arriving_at=planned.borrower if planned else None,
            new=bool(arrival or (stored and time < stored.began_at + SWEEP)),
            brought_for=set(arrival.workloads) - arrival.served if arrival else brought_for,
            arriving_for=[pod.pod for pod in planned.pods] if planned else (),
            busy=self._is_busy(name, owner),
            resting=bool(setback and time < setback.until),
            troubled=setback is not None,
        )

    def pending_state(self, member: str, pod: PendingPod, verdict: Verdict | None) -> PendingState:
        state = self._state_of(member)
        if state is SchedulerState.INACTIVE or (state is SchedulerState.DRAINING and pod.needs_node):
            return PendingState.ORPHANED
        if pod.unbound.refused:
            return PendingState.REFUSED
        return (
            _STATES.get(verdict.prospect, PendingState.WAITING_FOR_LOAN) if verdict else PendingState.QUEUED
        )

    def _state_of(self, member: str) -> SchedulerState:
        known = member in self._schedulers
        return self._states.get(member, SchedulerState.UNKNOWN) if known else SchedulerState.INACTIVE

    def _retired_member(self, workload: Workload, retired: Collection[str], groups: set[str]) -> str | None:
        """Anybody who may create pods can make up such names, so only so many are counted."""
        name = workload.scheduler_name
        if name in self._schedulers or not (name in retired or was_for_group(workload, groups)):
            return None
        if name not in self.backlogs and len(self.backlogs) < len(self.groups) + _MOST_RETIRED_NAMES:
            self.backlogs[name] = Backlog()
        return name

    def _is_busy(self, name: str, owner: str) -> bool:
        move = self._ledger.moves.get(name)
        return bool(
            (move and not move.reason.of_loan)
            or reason_to_leave(self._ledger, name, self._schedulers, self._states)
            or self._pods.holder(name, self._schedulers[owner].scheduler_names)
        )
