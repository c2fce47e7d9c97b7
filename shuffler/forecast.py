"""What the controller would make of a surveyed cluster: the same plugins and planner, run once."""

import asyncio
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from maintainer import Ledger, SchedulerState
from shuffler.kube.client import Client
from shuffler.objects import Node
from shuffler.planning.planner import Plan, Snapshot, plan
from shuffler.plugins.framework import Contenders, Decision, Framework
from shuffler.plugins.registry import Registry
from shuffler.policy.source import PolicySource
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.summary import Summary, summarize
from shuffler.settings import Settings
from shuffler.survey import Survey, survey
from shuffler.timing import in_batches, wall_clock

_CONCURRENCY = 32


@dataclass(frozen=True)
class Forecast:
    survey: Survey
    decisions: Mapping[str, Decision]
    ledger: Ledger
    snapshot: Snapshot
    plan: Plan


async def forecast(found: Survey, framework: Framework) -> Forecast:
    states = dict(found.states)
    for name, scheduler in found.schedulers.items():  # A published state may be older than the spec.
        if states[name] in (SchedulerState.ACTIVE, SchedulerState.DRAINING):
            states[name] = SchedulerState.DRAINING if scheduler.draining else SchedulerState.ACTIVE
    nodes = [machine.primary for machine in found.nodes.values()]
    decisions = await _decide_all(nodes, framework, Contenders.of(found.schedulers, states))
    ledger = Ledger()
    async for name, machine in in_batches(found.nodes.items()):
        ledger.set_owner(name, machine.owner(found.schedulers))
        ledger.set_group(name, decisions[name].group)
    for owner in filter(None, ledger.sizes):
        states.setdefault(owner, SchedulerState.UNKNOWN)
    snapshot = Snapshot.of(ledger, states, {name: s.weight for name, s in found.schedulers.items()})
    return Forecast(found, decisions, ledger, snapshot, await asyncio.to_thread(plan, snapshot))


async def _decide_all(nodes: list[Node], framework: Framework, contenders: Contenders) -> dict[str, Decision]:
    class_key = await framework.class_key(contenders)
    classes: dict[Hashable, list[Node]] = {}
    async for node in in_batches(nodes):
        classes.setdefault(class_key(node) if class_key else node.name, []).append(node)
    decisions: dict[str, Decision] = {}
    pending = iter(classes.values())

    async def work() -> None:
        for members in pending:
            decision = await framework.decide(members[0], contenders)
            decisions.update((node.name, decision) for node in members)
            await asyncio.sleep(0)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(_CONCURRENCY):
            tasks.create_task(work())
    return decisions


async def status_of(client: Client, settings: Settings, registry: Registry | None) -> tuple[Survey, Summary]:
    """The targets are a running leader's, since only it is sure to have the right policy."""
    source = PolicySource(settings, registry, Metrics())
    try:
        found = await survey(client, settings, source.current, wall_clock())
        ahead = await forecast(found, source.current.framework)
    finally:
        await source.close()
    states, targets = (
        {**ahead.snapshot.states, **found.states},
        {**ahead.plan.targets, **(found.targets or {})},
    )
    return found, summarize(states, found.schedulers, ahead.ledger.sizes, targets, ahead.plan.moves)
