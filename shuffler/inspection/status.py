"""The partitions and their pending pods, for `shuffler status`."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from maintainer import SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.inspection.forecast import forecast
from shuffler.inspection.pods import read_unbound_pods
from shuffler.inspection.survey import Survey, lease_of
from shuffler.kube.client import Client
from shuffler.kube.errors import StatusError
from shuffler.policy.source import Policy
from shuffler.reporting.backlogs import Backlogs, Queues
from shuffler.reporting.mistakes import find_mistakes
from shuffler.reporting.summary import Summary, summarize
from shuffler.runtime.supervision import for_each

_CONCURRENCY = 16


@dataclass(frozen=True)
class Status:
    survey: Survey
    summary: Summary
    warnings: list[str]
    heartbeats: Mapping[str, datetime | None]  # By its own clock. Those whose Lease we may not read lack one.
    backlogs: Backlogs | None  # None if we may not read pods.

    @property
    def stranded(self) -> int:
        """Unschedulable pods outside a group, which may not use the nodes that other schedulers have."""
        owners = {each.name for each in self.summary.partitions if each.nodes}
        alone = self.backlogs.alone if self.backlogs else {}
        return sum(each.unschedulable for name, each in alone.items() if not owners <= {name})


async def status_of(client: Client, found: Survey, policy: Policy) -> Status:
    """The targets are a running leader's, since only it is sure to have all plugins."""
    ahead = await forecast(found, policy) if found.targets is None else None
    sizes = found.sizes()
    strangers = {name: size for name, size in sizes.items() if name and name not in found.states}
    states = {**dict.fromkeys(strangers, SchedulerState.UNKNOWN), **found.states}
    if ahead:
        targets, mistakes, failures = ahead.review.exact.targets, ahead.mistakes, ahead.failures()
        states |= ahead.review.snapshot.states
    else:
        targets, failures = found.targets or {}, []
        nodes = [machine.primary for machine in found.nodes.values()]
        shares = sizes if found.balanced else targets
        mistakes = await asyncio.to_thread(
            find_mistakes, policy, found.schedulers, states, nodes, shares=shares, targets=targets
        )
    warnings = [*found.all_warnings(), *(mistake.message for mistake in mistakes), *failures]
    try:
        backlogs = Queues(found.schedulers, states).count((await read_unbound_pods(client)).waits)
    except StatusError as error:
        backlogs, warnings = None, [*warnings, f"pending pods are left out: {error}"]
    summary = summarize(states, found.schedulers, sizes, {**strangers, **targets}, imbalance=0)
    return Status(found, summary, warnings, await _heartbeats(client, found), backlogs)


async def _heartbeats(client: Client, found: Survey) -> dict[str, datetime | None]:
    heartbeats = {}

    async def read(scheduler: Scheduler) -> None:
        with suppress(StatusError):
            heartbeats[scheduler.name] = scheduler.report(await lease_of(client, scheduler)).heartbeat

    await for_each(found.schedulers.values(), read, at_once=_CONCURRENCY)
    return heartbeats
