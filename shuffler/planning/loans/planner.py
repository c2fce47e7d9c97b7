"""Demand and room in, loans with their reasons out.

A plan binds nothing, so a wrong guess costs a move and never a double booking. It is made afresh each time,
and a loan that it no longer lists is to be called off.
"""

import math
from collections.abc import Sequence

from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from shuffler.planning.loans.plan import LoanPlan, PlannedLoan, Prospect, Verdict
from shuffler.planning.loans.scarcity import Scarce, deferred
from shuffler.planning.loans.snapshot import Demand, NodeState, Snapshot
from shuffler.planning.loans.trials import Trials, on_trial
from shuffler.planning.node_sets import NodeSet, last


def plan_loans(snapshot: Snapshot) -> LoanPlan:
    planner = _Planner(snapshot)
    for pods in _in_turn(snapshot):
        planner.serve(pods)
    return LoanPlan(planner.loans(), planner.returns(), planner.verdicts)


def _in_turn(snapshot: Snapshot) -> list[list[Demand]]:
    """By priority, then by age, but those last that have been passed over. A gang goes with its first pod."""

    def turn(pod: Demand) -> tuple[bool, int, str, str]:
        return snapshot.record(pod.workload).passed_over, -pod.workload.priority, pod.created, pod.pod

    turns: dict[object, list[Demand]] = {}
    for pod in sorted(snapshot.demand, key=turn):
        turns.setdefault(pod.workload.gang or pod.pod, []).append(pod)
    return [sorted(pods, key=_hardest_first) if pods[1:] else pods for pods in turns.values()]


def _hardest_first(pod: Demand) -> tuple[bool, int, list[int]]:
    """Within a gang. Otherwise a small launcher could take the only room that suits a worker."""
    requests = pod.workload.requests
    return not (pod.workload.selectors or pod.volumes), -len(requests), [-amount for _, amount in requests]


def _free_cpu(state: NodeState) -> tuple[int, str]:
    return state.node.allocatable.get("cpu", 0) - state.usage.requested("cpu", -math.inf), state.node.name


class _Planner:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._nodes = sorted(snapshot.nodes, key=_free_cpu)  # So the last of a set serves the most pods.
        self._fit = Fit(self._nodes)
        self._holdings = Holdings(self._nodes, snapshot.members)
        self._trials = Trials(snapshot, self._fit)
        self._scarce = Scarce(snapshot.demand, self._fit)
        self._unserved: dict[object, Verdict] = {}  # Room only shrinks, so it holds for the next pod alike.
        self._placed: list[tuple[Demand, int]] = []
        self.verdicts: dict[str, Verdict] = {}

    def serve(self, pods: Sequence[Demand]) -> None:
        if pods[0].workload.gang:
            self.verdicts |= self._serve_gang(pods)
        else:
            self.verdicts[pods[0].pod] = self._serve(pods[0])

    def loans(self) -> dict[str, PlannedLoan]:
        away = [(pod, number) for pod, number in self._placed if self._nodes[number].owner != pod.borrower]
        later = deferred(away, self._snapshot.queued, self._fit, self._holdings) if away else ()
        loans: dict[str, PlannedLoan] = {}
        for pod, number in away:
            if number not in later:
                loans.setdefault(self._nodes[number].node.name, PlannedLoan(pod.borrower, [])).pods.append(
                    pod
                )
        return loans

    def returns(self) -> list[str]:
        wanted = {number for _, number in self._placed}
        idle = (each for number, each in enumerate(self._nodes) if each.due and number not in wanted)
        return sorted(each.node.name for each in idle if self._may_return(each))

    def _may_return(self, state: NodeState) -> bool:
        both = (self._snapshot.members.get(name or "") for name in (state.owner, state.home))
        return not (state.new or state.busy or state.resting) and all(each and each.active for each in both)

    def _serve_gang(self, pods: Sequence[Demand]) -> dict[str, Verdict]:
        """All of them or none."""
        before, holdings, spent = len(self._placed), self._holdings.fork(), self._trials.spent.copy()
        may_try = self._trials.gang_may_try([pod for pod in pods if self._on_trial(pod)], holdings)
        verdicts = {pod.pod: self._serve(pod, gang_may_try=may_try) for pod in pods}
        prospects = {verdict.prospect for verdict in verdicts.values()}
        at_home = prospects == {Prospect.AT_HOME}
        if at_home and not any(self._snapshot.record(pod.workload).refused for pod in pods):
            return verdicts
        if not at_home and prospects <= {Prospect.AT_HOME, Prospect.LOAN}:
            # None of them can be bound before the last node is there.
            return {pod: Verdict(Prospect.LOAN, verdict.node) for pod, verdict in verdicts.items()}
        self._holdings, self._trials.spent = holdings, spent
        while len(self._placed) > before:
            self._reserve(*self._placed.pop(), count=-1)
        if at_home:
            return dict.fromkeys(verdicts, Verdict(Prospect.UP_TO_SCHEDULER))
        waits = Prospect.BLOCKED if Prospect.BLOCKED in prospects else Prospect.BACKING_OFF
        common = Verdict(Prospect.GANG if Prospect.NO_ROOM in prospects else waits)
        return {pod: each if each.prospect is Prospect.NO_ROOM else common for pod, each in verdicts.items()}

    def _serve(self, pod: Demand, *, gang_may_try: bool = False) -> Verdict:
        alike = pod.workload, pod.volumes, pod.problem
        if verdict := self._unserved.get(alike):
            return verdict
        allowed = self._fit.allowed(pod) & self._holdings.in_reach(pod.borrower)
        found: int | Prospect
        if (number := self._beside_last(pod)) is not None:
            found = number
        elif not self._on_trial(pod):
            found = self._find_node(pod, allowed)
        elif pod.workload.gang:
            found = self._trials.find_for_gang(pod, allowed, self._holdings, may_try=gang_may_try)
        else:
            found = self._trials.find(pod, allowed, self._holdings)
        if isinstance(found, Prospect):
            return self._unserved.setdefault(alike, Verdict(found))
        self._holdings.claim(pod.borrower, found)
        self._reserve(pod, found, count=1)
        self._placed.append((pod, found))
        state = self._nodes[found]
        at_home = state.owner == pod.borrower and not state.new
        return Verdict(Prospect.AT_HOME if at_home else Prospect.LOAN, state.node.name)

    def _beside_last(self, pod: Demand) -> int | None:
        """A shortcut for a run of pods alike: what was best for the one before still is, if it has room."""
        if not self._placed or self._on_trial(pod) or self._holdings.meant_for(pod.pod):
            return None
        before, number = self._placed[-1]
        alike = (before.workload, before.volumes, before.problem) == (pod.workload, pod.volumes, pod.problem)
        return number if alike and self._fit.has_room(number, pod.workload) else None

    def _find_node(self, pod: Demand, allowed: NodeSet) -> int | Prospect:
        holdings, backing_off = self._holdings, self._snapshot.record(pod.workload).backing_off
        if not (fitting := self._fit.with_room(pod.workload, allowed, holdings.stuck)):
            return Prospect.NO_ROOM
        at_hand = fitting & holdings.at_hand(pod.borrower)
        if owned := at_hand & holdings.owned(pod.borrower):
            return last(owned & ~holdings.due or owned)
        if arriving := at_hand & holdings.brought_for[pod.workload] if backing_off else at_hand:
            return last(arriving & holdings.meant_for(pod.pod) or arriving)
        if backing_off:
            return Prospect.BACKING_OFF
        if not (available := fitting & holdings.available(pod.borrower)):
            return Prospect.BLOCKED
        return holdings.pick(pod.borrower, available & ~self._scarce.beside(allowed) or available)

    def _on_trial(self, pod: Demand) -> bool:
        return on_trial(pod.workload, self._snapshot.record(pod.workload))

    def _reserve(self, pod: Demand, number: int, *, count: int) -> None:
        self._fit.reserve(number, pod.workload, count)
        self._trials.topology.reserve(number, pod.workload, count)
