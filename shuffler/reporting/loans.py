"""Loans and pending pods in figures, for the metrics and the NodePartitions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from shuffler.api.loan import LOANS_READY, PendingState
from shuffler.api.objects import Condition
from shuffler.cluster import changes
from shuffler.cluster.pods import Watching
from shuffler.cluster.state import ClusterState
from shuffler.planning.groups import unlike_members
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import now

log = Log(__name__)

_IF_FORBIDDEN = "; apply the manifests of this version, which allow that"


@dataclass(frozen=True, slots=True)
class PendingPods:
    states: Counter[PendingState]
    unschedulable: int
    longest_wait: float  # Of those that wait for a loan.


@dataclass(frozen=True, slots=True)
class LoanSummary:
    lent: Mapping[str, int] = field(default_factory=dict)  # Both have each member, and any other with a loan.
    borrowed: Mapping[str, int] = field(default_factory=dict)
    members: frozenset[str] = frozenset()
    pending: Mapping[str, PendingPods] = field(default_factory=dict)  # Empty unless pods are current.
    ready: Condition | None = None  # None without a group.


class LoanReport:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._pending: dict[str, PendingPods] = {}
        self._planned: set[str] = set()
        self._warnings: list[str] = []
        state.changes.subscribe(self._reviewed, changes.LoansReviewed)
        state.changes.subscribe(self._watch_changed, changes.PodWatchChanged)
        state.changes.subscribe(self._warn, changes.SchedulersChanged, changes.TermChanged)

    def summary(self) -> LoanSummary:
        ledger = self._state.ledger
        members = frozenset(name for name, each in self._state.schedulers.items() if each.spec.group)
        names = sorted({*members, *ledger.lent, *ledger.borrowed})
        lent, borrowed = (
            {name: each.get(name, 0) for name in names} for each in (ledger.lent, ledger.borrowed)
        )
        return LoanSummary(lent, borrowed, members, self._pending, self._ready())

    def _ready(self) -> Condition | None:
        watching, problem = self._state.pods.watching, self._state.pods.problem
        if watching is None:
            return None
        if watching is Watching.CURRENT:
            return Condition(LOANS_READY, "True", watching, "Pods, nodes and volumes are being watched.")
        status = "Unknown" if watching is Watching.LISTING else "False"
        advice = _IF_FORBIDDEN if watching is Watching.FORBIDDEN else ""
        return Condition(LOANS_READY, status, watching, f"Nothing is lent or returned: {problem}{advice}.")

    def _reviewed(self, change: changes.LoansReviewed) -> None:
        lending, verdicts, self._pending = change.lending, change.plan.verdicts, {}
        time = now()
        for member, backlog in lending.backlogs.items():
            states, oldest = Counter[PendingState](), time
            for name, pod in backlog.pods.items():
                states[state := lending.pending_state(member, pod, verdicts.get(name))] += 1
                if state is PendingState.WAITING_FOR_LOAN and pod.marked_at is not None:
                    oldest = min(oldest, pod.marked_at)
            self._pending[member] = PendingPods(states, backlog.unschedulable, time - oldest)
        planned = self._state.loans.planned
        if new := [loan for name, loan in planned.items() if name not in self._planned]:
            log.info(
                "Planned loans", nodes=len(new), pods=sum(len(each.pods) for each in new), cause=new[0].cause
            )
        self._planned = set(planned)

    def _watch_changed(self, _: changes.PodWatchChanged) -> None:
        if not self._state.pods.current:
            self._pending = {}

    def _warn(self, _: changes.Change) -> None:
        warnings = list(unlike_members(self._state.schedulers.values())) if self._state.term else []
        for warning in warnings:
            if warning not in self._warnings:
                log.warning("Members of a group are meant to be alike", problem=warning)
        self._warnings = warnings
