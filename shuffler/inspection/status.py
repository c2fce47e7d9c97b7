"""The partitions, their loans and their pending pods, for `shuffler status`."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from maintainer import SchedulerState
from shuffler.api.loan import PendingState
from shuffler.api.objects import Scheduler
from shuffler.inspection.forecast import Forecast, forecast
from shuffler.inspection.loans import forecast_loans
from shuffler.inspection.pods import with_pods
from shuffler.inspection.survey import Survey, lease_of
from shuffler.kube.client import Client
from shuffler.kube.errors import StatusError
from shuffler.planning.loans.plan import Prospect
from shuffler.policy.source import Policy
from shuffler.reporting.mistakes import find_mistakes
from shuffler.reporting.summary import Summary, summarize
from shuffler.runtime.supervision import for_each

_FIT_ELSEWHERE = (Prospect.LOAN, Prospect.BLOCKED, Prospect.BACKING_OFF)
_CONCURRENCY = 16


@dataclass
class Status:
    survey: Survey
    summary: Summary
    warnings: list[str]
    heartbeats: Mapping[str, datetime | None]  # By its own clock. Those whose Lease we may not read lack one.
    lent: Counter[str] = field(default_factory=Counter)  # These four are by scheduler.
    borrowed: Counter[str] = field(default_factory=Counter)
    pending: Counter[str] = field(default_factory=Counter)
    unschedulable: Counter[str] = field(default_factory=Counter)
    pending_states: Counter[PendingState] = field(default_factory=Counter)  # Of the members' pods.
    unserved: Counter[str] = field(default_factory=Counter)  # The rest, by the scheduler that they name.
    stranded: int = 0  # Pods outside a group that fit only another scheduler's nodes.


async def status_of(client: Client, found: Survey, policy: Policy) -> Status:
    """The targets are a running leader's, since only it is sure to have all plugins."""
    found = await with_pods(client, found)
    needed = found.targets is None or found.loans or (found.pods and found.pods.pending)
    ahead = await forecast(found, policy) if needed else None
    sizes = Counter(machine.owner(found.schedulers) for machine in found.nodes.values())
    strangers = {name: size for name, size in sizes.items() if name and name not in found.states}
    states = {**dict.fromkeys(strangers, SchedulerState.UNKNOWN), **found.states}
    if ahead and found.targets is None:
        targets, mistakes, failures = ahead.review.exact.targets, ahead.mistakes, ahead.failures()
        states |= ahead.review.snapshot.states
    else:
        targets, failures = found.targets or {}, []
        nodes = [machine.primary for machine in found.nodes.values()]
        shares = (ahead.ledger.loads if ahead else sizes) if found.balanced else targets
        mistakes = await asyncio.to_thread(
            find_mistakes, policy, found.schedulers, states, nodes, shares=shares, targets=targets
        )
    status = Status(
        found,
        summarize(states, found.schedulers, sizes, {**strangers, **targets}, imbalance=0),
        [*found.all_warnings(), *(mistake.message for mistake in mistakes), *failures],
        await _heartbeats(client, found),
    )
    if ahead:
        status.lent, status.borrowed = Counter(ahead.ledger.lent), Counter(ahead.ledger.borrowed)
        await _count_pods(status, ahead)
    return status


async def _heartbeats(client: Client, found: Survey) -> dict[str, datetime | None]:
    heartbeats = {}

    async def read(scheduler: Scheduler) -> None:
        with suppress(StatusError):
            heartbeats[scheduler.name] = scheduler.report(await lease_of(client, scheduler)).heartbeat

    await for_each(found.schedulers.values(), read, at_once=_CONCURRENCY)
    return heartbeats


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
    counted = {pod for backlog in backlogs.values() for pod in backlog.pods}
    others = (pod for name, pod in found.pods.pending.items() if name not in counted)
    status.unserved = Counter(pod.unbound.workload.scheduler_name for pod in others)
