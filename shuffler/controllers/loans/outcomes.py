"""Follows each loan from its move to its verdict, and enters that in the workloads' records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from maintainer import EnqueueReason
from shuffler.api.loan import LoanResult
from shuffler.api.scheduling import Workload
from shuffler.cluster import changes
from shuffler.cluster.lending import Lending
from shuffler.cluster.loans import Arrival
from shuffler.cluster.state import ClusterState
from shuffler.controllers.loans.records import Records
from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.plan import PlannedLoan
from shuffler.planning.loans.snapshot import Demand, NodeState
from shuffler.planning.loans.trials import on_trial
from shuffler.planning.node_sets import NodeSet
from shuffler.runtime.timing import now


class Outcomes:
    """One for each term."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._loans = state.loans
        self.records = Records(state.environment)

    def node_changed(self, name: str) -> bool:
        """True if a loan has been committed or called off."""
        ledger, loans = self._state.ledger, self._loans
        owner = ledger.owner(name) if name in ledger else None
        if (arrival := loans.arrivals.get(name)) and arrival.borrower != owner:
            del loans.arrivals[name]
            if not arrival.served:
                self._state.changes.emit(changes.LoanJudged(LoanResult.UNUSED))
        move = ledger.moves.get(name)
        if (planned := loans.planned.get(name)) is None:
            return False
        if move and (move.target, move.reason) == (planned.borrower, EnqueueReason.POD_UNSCHEDULABLE):
            return False
        del loans.planned[name]
        if owner == planned.borrower:
            workloads = list(dict.fromkeys(pod.workload for pod in planned.pods))
            loans.arrivals[name] = Arrival(planned.borrower, now(), workloads, self._on_budget(planned))
            self._state.changes.emit(changes.NodeLent(name, planned))
        else:
            self._state.changes.emit(changes.LoanJudged(LoanResult.ABORTED))
        return True

    def pod_placed(self, change: changes.PodPlaced) -> None:
        arrival = self._loans.arrivals.get(change.node)
        self.records.placed(
            change.workload, on_trial_node=change.node in self._state.ledger.homes or bool(arrival)
        )
        borrower = self._state.schedulers.get(arrival.borrower) if arrival else None
        if arrival and borrower and change.workload.scheduler_name in borrower.scheduler_names:
            if not arrival.served:
                self._state.changes.emit(changes.LoanJudged(LoanResult.BOUND))
            if change.workload not in arrival.served:
                arrival.served.add(change.workload)
                self.records.succeeded(change.workload, change.node)

    def spent(self, lending: Lending) -> dict[str, float]:
        """Of each group's budget. A trial counts from when it is planned, unless it succeeds."""
        spent = {group: self.records.spent(group) for group in lending.groups.values()}
        borrowers = [each.borrower for each in self._loans.planned.values() if self._on_budget(each)]
        borrowers += (each.borrower for each in self._loans.arrivals.values() if self._costs(each))
        for group in filter(None, map(lending.groups.get, borrowers)):
            spent[group] += 1
        return spent

    async def judge(self, lending: Lending) -> None:
        """Each node whose sweep is over."""
        if not (due := self._due(lending)):
            return
        nodes = [state for name in due if (state := lending.node_state(name))]
        find = partial(_Fitting, lending.demand, nodes)
        fits = await self._state.environment.compute(find, size=len(lending.demand))
        waiting = {pod.workload for pod in lending.demand}
        for name, arrival in due.items():
            if self._loans.arrivals.get(name) is not arrival:
                continue
            del self._loans.arrivals[name]
            let_down = [each for each in arrival.workloads if each in waiting and each not in arrival.served]
            for workload in let_down:
                # If neither holds, the scheduler has only paired pods and nodes its own way.
                if (refused := fits(workload, name)) or not arrival.served:
                    self.records.failed(workload, name if refused else None, arrival.at)
            if self._costs(arrival) and (group := lending.groups.get(arrival.borrower)):
                self.records.charge(group)
            if not arrival.served:
                await self._note_bystanders(name, arrival, lending, fits)
                self._state.changes.emit(
                    changes.LoanJudged(LoanResult.FAILED if let_down else LoanResult.UNUSED)
                )

    async def note_unused(self, names: Iterable[str], lending: Lending) -> None:
        """These nodes have had room for a sweep. Any pod of their owner that fits could have taken it.

        That may only show a slow scheduler, so it puts nobody on trial. But if each of many hopeless
        workloads had the room for a sweep of its own, a newer pod would wait for hours.
        """
        by_owner = defaultdict[str | None, list[NodeState]](list)
        for state in filter(None, map(lending.node_state, names)):
            by_owner[state.owner].append(state)
        for owner, backlog in lending.backlogs.items():
            if nodes := by_owner.get(owner):
                since, pods = now() - backlog.sweep, backlog.pods
                own = (pod for pod in lending.demand if pod.borrower == owner and not pod.workload.gang)
                retried = [pod for pod in own if (pods[pod.pod].marked_at or 0) <= since]
                find = partial(_Fitting, retried, nodes)
                for workload in (await self._state.environment.compute(find, size=len(retried))).workloads():
                    self.records.passed_over(workload)

    def _due(self, lending: Lending) -> dict[str, Arrival]:
        """A gang cannot be bound before its last node is there, so that is when its sweep begins."""
        arrivals = self._loans.arrivals
        last_at = {gang: each.at for each in arrivals.values() for gang in _gangs(each.workloads)}
        for planned in self._loans.planned.values():
            last_at |= dict.fromkeys(_gangs(pod.workload for pod in planned.pods), now())

        def is_due(arrival: Arrival) -> bool:
            began = max([arrival.at, *(last_at[gang] for gang in _gangs(arrival.workloads))])
            backlog = lending.backlogs.get(arrival.borrower)
            return backlog is None or now() >= began + backlog.sweep

        return {name: arrival for name, arrival in arrivals.items() if is_due(arrival)}

    async def _note_bystanders(self, name: str, arrival: Arrival, lending: Lending, fits: "_Fitting") -> None:
        """The sweep has retried the borrower's other pods too, which saves a trial for each of them."""
        if not (arrival.on_budget and (backlog := lending.backlogs.get(arrival.borrower))):
            return
        own = set(arrival.workloads)
        async for pod in self._state.environment.in_batches(backlog.pods.values()):
            workload = pod.unbound.workload
            retried = pod.marked_at is not None and pod.marked_at <= arrival.at
            unproven = workload not in own and self.records[workload].trials == 1
            if retried and unproven and not workload.gang and fits(workload, name):
                self.records.refused(workload, name)

    def _costs(self, arrival: Arrival) -> bool:
        """A trial is free once one of its pods has got a node, there or elsewhere."""
        placed = (self.records.placed_since(each, arrival.at) for each in arrival.workloads)
        return arrival.on_budget and not any(placed)

    def _on_budget(self, loan: PlannedLoan) -> bool:
        """No pod that it is for has more to go by than a guess."""
        records = ((pod.workload, self.records[pod.workload]) for pod in loan.pods)
        return all(on_trial(workload, record) and record.trials == 1 for workload, record in records)


def _gangs(workloads: Iterable[Workload]) -> list[str]:
    return [each.gang for each in workloads if each.gang]


class _Fitting:
    """Whether a waiting pod of some workload fits one of these nodes."""

    def __init__(self, demand: Sequence[Demand], nodes: Sequence[NodeState]) -> None:
        self._numbers = {each.node.name: number for number, each in enumerate(nodes)}
        self._fitting, fit = defaultdict[Workload, NodeSet](int), Fit(nodes)
        for pod in {(pod.workload, pod.volumes, pod.problem): pod for pod in demand}.values():
            self._fitting[pod.workload] |= fit.fitting(pod)

    def workloads(self) -> list[Workload]:
        return [workload for workload, nodes in self._fitting.items() if nodes]

    def __call__(self, workload: Workload, node: str) -> bool:
        return node in self._numbers and bool(self._fitting[workload] >> self._numbers[node] & 1)
