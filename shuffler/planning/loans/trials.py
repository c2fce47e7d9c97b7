"""Picks nodes for the pods that our count says too little about, and keeps that within bounds."""

from collections import defaultdict
from collections.abc import Sequence

from shuffler.api.scheduling import Workload
from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from shuffler.planning.loans.plan import Prospect
from shuffler.planning.loans.snapshot import Demand, Record, Snapshot
from shuffler.planning.loans.topology import Topology
from shuffler.planning.node_sets import NodeSet, last, set_of

BUDGET = 5  # How many trials of a group may fail before it has to wait.
_MOST_KEPT_BACK = 3  # Of the budget, from workloads that keep failing, for those that have not.


def on_trial(workload: Workload, record: Record | None) -> bool:
    return bool(workload.terms or workload.opaque or (record and record.refused))


class Trials:
    def __init__(self, snapshot: Snapshot, fit: Fit) -> None:
        self._snapshot = snapshot
        self._fit = fit
        self._numbers = {each.node.name: number for number, each in enumerate(fit.nodes)}
        self._nodes = defaultdict[Workload, NodeSet](int)  # On trial in this plan.
        self.topology = Topology(fit.nodes, fit.index)
        self.spent = defaultdict[str, float](float, snapshot.spent)

    def find(self, pod: Demand, allowed: NodeSet, holdings: Holdings) -> int | Prospect:
        """Its scheduler has refused the nodes that it has had for a while. A trial node is for one pod."""
        workload, refused = pod.workload, holdings.owned(pod.borrower) & ~holdings.new
        possible = self.topology.possible(workload, allowed)
        if not (fitting := self._fit.with_room(workload, possible & ~refused, holdings.stuck)):
            at_home = self._fit.with_room(workload, possible & refused)
            return Prospect.UP_TO_SCHEDULER if at_home else Prospect.NO_ROOM
        taken = self._nodes[workload]
        may_try = taken.bit_count() < self._snapshot.record(workload).trials and self._may_try(pod)
        if not (choice := fitting & ~taken & self._open_to(pod, holdings, may_try=may_try)):
            return Prospect.BLOCKED if may_try and not taken else Prospect.BACKING_OFF
        number = self._pick(pod, choice, holdings)
        self._nodes[workload] |= 1 << number
        return number

    def gang_may_try(self, pods: Sequence[Demand], holdings: Holdings) -> bool:
        """One leave is for all its pods, and holds for as long as any of its nodes is on trial."""
        return any(holdings.brought_for[pod.workload] for pod in pods) or all(map(self._may_try, pods))

    def find_for_gang(
        self, pod: Demand, allowed: NodeSet, holdings: Holdings, *, may_try: bool
    ) -> int | Prospect:
        """A gang is marked as a whole, so the mark says nothing against the nodes that it has at home."""
        workload = pod.workload
        if not (
            fitting := self._fit.with_room(
                workload, self.topology.possible(workload, allowed), holdings.stuck
            )
        ):
            return Prospect.NO_ROOM
        at_home = fitting & holdings.owned(pod.borrower) & holdings.at_hand(pod.borrower) & ~holdings.new
        away = fitting & ~at_home & self._open_to(pod, holdings, may_try=may_try)
        if self._snapshot.record(workload).refused:
            choice = away or (at_home if may_try else 0)
        else:
            choice = self.topology.likeliest(workload, at_home | away)
            choice = choice & at_home or choice
        if not choice:
            return Prospect.BLOCKED if may_try else Prospect.BACKING_OFF
        return self._pick(pod, choice, holdings)

    def _may_try(self, pod: Demand) -> bool:
        """One whose last trial succeeded needs no budget."""
        record, left = self._snapshot.record(pod.workload), BUDGET - self.spent[self._group(pod)]
        return not record.backing_off and (
            record.trials > 1 or left >= 1 + min(record.failures, _MOST_KEPT_BACK)
        )

    def _open_to(self, pod: Demand, holdings: Holdings, *, may_try: bool) -> NodeSet:
        """Without leave for a new trial, it only keeps those that it has."""
        at_hand = holdings.at_hand(pod.borrower)
        return (
            at_hand | holdings.available(pod.borrower)
            if may_try
            else at_hand & holdings.brought_for[pod.workload]
        )

    def _pick(self, pod: Demand, choice: NodeSet, holdings: Holdings) -> int:
        record, at_hand = self._snapshot.record(pod.workload), holdings.at_hand(pod.borrower)
        tried = set_of(self._numbers[name] for name in record.tried if name in self._numbers)
        kept = (
            choice & at_hand & holdings.meant_for(pod.pod)
            or choice & at_hand & holdings.brought_for[pod.workload]
        )
        choice = self.topology.likeliest(pod.workload, kept or choice & ~tried or choice)
        if choice & at_hand:
            return last(choice & at_hand)
        self.spent[self._group(pod)] += record.trials == 1
        return holdings.pick(pod.borrower, choice)

    def _group(self, pod: Demand) -> str:
        return self._snapshot.members[pod.borrower].group
