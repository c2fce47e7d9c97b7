"""The partitions, their loans and their pending pods, for `shuffler status`."""

from collections import Counter
from dataclasses import dataclass, field

from maintainer import SchedulerState
from shuffler.api.loan import PendingState
from shuffler.inspection.forecast import Forecast, forecast
from shuffler.inspection.loans import forecast_loans
from shuffler.inspection.pods import with_pods
from shuffler.inspection.survey import Survey, survey
from shuffler.kube.client import Client
from shuffler.planning.loans.plan import Prospect
from shuffler.plugins.registry import Registry
from shuffler.policy.source import PolicySource
from shuffler.reporting.summary import Summary, summarize
from shuffler.runtime.timing import wall_clock
from shuffler.settings import Settings

_FIT_ELSEWHERE = (Prospect.LOAN, Prospect.BLOCKED, Prospect.BACKING_OFF)


@dataclass
class Status:
    survey: Survey
    summary: Summary
    lent: Counter[str] = field(default_factory=Counter)  # These four are by scheduler.
    borrowed: Counter[str] = field(default_factory=Counter)
    pending: Counter[str] = field(default_factory=Counter)
    unschedulable: Counter[str] = field(default_factory=Counter)
    pending_states: Counter[PendingState] = field(default_factory=Counter)  # Of the members' pods.
    stranded: int = 0  # Pods outside a group that fit only another scheduler's nodes.


async def status_of(client: Client, settings: Settings, registry: Registry | None) -> Status:
    """The targets are a running leader's, since only it is sure to have the right policy."""
    source = PolicySource(settings, registry)
    try:
        found = await with_pods(client, await survey(client, settings, source.current, wall_clock()))
        needed = found.targets is None or found.loans or (found.pods and found.pods.pending)
        ahead = await forecast(found, source.current) if needed else None
    finally:
        await source.close()
    targets = ahead.review.exact.targets if ahead and found.targets is None else found.targets or {}
    sizes = Counter(machine.owner(found.schedulers) for machine in found.nodes.values())
    strangers = {name: size for name, size in sizes.items() if name and name not in found.states}
    states = {**dict.fromkeys(strangers, SchedulerState.UNKNOWN), **found.states}
    status = Status(found, summarize(states, found.schedulers, sizes, {**strangers, **targets}, imbalance=0))
    if ahead:
        status.lent, status.borrowed = Counter(ahead.ledger.lent), Counter(ahead.ledger.borrowed)
        await _count_pods(status, ahead)
    return status


async def _count_pods(status: Status, ahead: Forecast) -> None:
    found, real = ahead.survey, ahead.loans
    if not (found.pods and real):
        return
    backlogs = dict(real.lending.backlogs)
    for member, backlog in backlogs.items():
        for name, pod in backlog.pods.items():
            status.pending_states[real.lending.pending_state(member, pod, real.plan.verdicts.get(name))] += 1
    if outside := found.schedulers.keys() - real.lending.groups.keys():
        states = ahead.review.snapshot.states
        imagined = await forecast_loans(found, found.pods, ahead.ledger, states, as_one_group=True)
        backlogs |= {name: imagined.lending.backlogs[name] for name in outside}
        verdicts = (
            imagined.plan.verdicts[pod.pod] for pod in imagined.snapshot.demand if pod.borrower in outside
        )
        status.stranded = sum(verdict.prospect in _FIT_ELSEWHERE for verdict in verdicts)
    for name, backlog in backlogs.items():
        status.pending[name], status.unschedulable[name] = len(backlog.pods), backlog.unschedulable
