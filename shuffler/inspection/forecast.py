"""What the controller would make of a surveyed cluster: the same plugins and planner, run once."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from maintainer import EnqueueReason, Ledger, Move, SchedulerState
from shuffler.api.handoff import Handoff, Phase
from shuffler.api.objects import Node
from shuffler.cluster.moves import joined, why_leaving
from shuffler.inspection.survey import Survey, survey
from shuffler.kube.client import Client
from shuffler.planning.choice import choose_nodes
from shuffler.planning.drift import drift
from shuffler.planning.planner import Flow, Plan, Snapshot, must_leave, plan
from shuffler.plugins.framework import Contenders, Decision, Framework
from shuffler.plugins.registry import Registry
from shuffler.policy.source import Policy, PolicySource
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.summary import Summary, summarize
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import in_batches, wall_clock
from shuffler.settings import Settings
from shuffler.units import NodeCount

_CONCURRENCY = 32


@dataclass(frozen=True)
class Forecast:
    survey: Survey
    decisions: Mapping[str, Decision]
    ledger: Ledger  # With the moves that the controller would make as its pending ones.
    snapshot: Snapshot  # Before those moves, but with the handoffs under way.
    exact: Plan
    cause: str | None  # Of the exact plan, if the controller would carry it out.
    tolerated: int  # Otherwise, how many moves it would leave unmade.

    def warnings(self) -> list[str]:
        """Why the controller may not do as foretold."""
        found = self.survey
        failures = Counter(decision.failure for decision in self.decisions.values() if decision.failure)
        warnings = [
            *found.warnings,
            *(f"{count} nodes wait: {why}" for why, count in failures.most_common(3)),
        ]
        warnings += [
            f"the spec of {name} is invalid: {scheduler.invalid}"
            for name, scheduler in sorted(found.schedulers.items())
            if scheduler.invalid
        ]
        if found.pause:
            warnings.append("the controller is paused, so moves wait for `shuffler resume`")
        return warnings


async def forecast(found: Survey, policy: Policy, changes: Sequence[str] = ()) -> Forecast:
    """`changes` to the schedulers get an exact plan. Without any, drift within the tolerance stays."""
    states = dict(found.states)
    for name, scheduler in found.schedulers.items():  # A published state may be older than the spec.
        if states[name] in (SchedulerState.ACTIVE, SchedulerState.DRAINING):
            states[name] = SchedulerState.DRAINING if scheduler.draining else SchedulerState.ACTIVE
    nodes = [machine.primary for machine in found.nodes.values()]
    decisions = await _decide_all(nodes, policy.framework, Contenders.of(found.schedulers, states))
    return await asyncio.to_thread(_plan_moves, found, states, decisions, policy.tolerance, changes)


def _plan_moves(
    found: Survey,
    states: dict[str, SchedulerState],
    decisions: Mapping[str, Decision],
    tolerance: NodeCount,
    changes: Sequence[str],
) -> Forecast:
    ledger = _ledger_of(found, states, decisions, offers=not changes)
    under_way = set(ledger.moves)
    weights = {name: scheduler.weight for name, scheduler in found.schedulers.items()}
    scores = {name: decision.scores for name, decision in decisions.items() if decision.scores}

    def adopt(flows: list[Flow], cause: str | None) -> None:
        for name, flow in choose_nodes(flows, ledger.cells, scores, under_way):
            why = cause or why_leaving(flow.source, flow.reason, lambda owner: f"{owner} is {states[owner]}")
            ledger.set_move(name, Move(flow.target, flow.reason, why))

    before = Snapshot.of(ledger, states, weights)
    exact = plan(before)
    gone = sorted({owner for _, owner in before.leaving() if owner and owner not in before.active})
    cause = joined([*changes] or [f"{name} is {states[name]}" for name in gone]) or None
    if cause is None:
        if before.leaving():
            adopt(plan(before, rebalance=False).flows, None)
        after = Snapshot.of(ledger, states, weights)
        review = plan(after) if before.leaving() else exact
        if (cause := drift(after, review, tolerance)) is None:
            return Forecast(found, decisions, ledger, before, exact, None, review.moves)
        for name in ledger.moves.keys() - under_way:
            ledger.set_move(name, None)
    adopt(exact.flows, cause)
    return Forecast(found, decisions, ledger, before, exact, cause, 0)


def _ledger_of(
    found: Survey, states: dict[str, SchedulerState], decisions: Mapping[str, Decision], *, offers: bool
) -> Ledger:
    """Adds the owners that name no Scheduler to `states`. Without `offers`, those count as withdrawn."""
    ledger = Ledger()
    for name, machine in found.nodes.items():
        owner, group = machine.owner(found.schedulers), decisions[name].group
        ledger.set_owner(name, owner)
        ledger.set_group(name, group)
        if owner is None or states.setdefault(owner, SchedulerState.UNKNOWN) is SchedulerState.UNKNOWN:
            continue
        handoff = Handoff.of(machine.primary)
        if handoff is None or (handoff.phase is Phase.OFFERED and not offers):
            continue
        if states.get(handoff.target) is SchedulerState.ACTIVE and group.allows(handoff.target):
            reason = must_leave(group, owner, states) or EnqueueReason.TOO_MANY_NODES
            ledger.set_move(name, Move(handoff.target, reason, "its handoff is under way"))
    return ledger


async def _decide_all(nodes: list[Node], framework: Framework, contenders: Contenders) -> dict[str, Decision]:
    class_key = await framework.class_key(contenders)
    classes: dict[Hashable, list[Node]] = {}
    async for node in in_batches(nodes):
        classes.setdefault(class_key(node) if class_key else node.name, []).append(node)
    decisions: dict[str, Decision] = {}

    async def decide(members: list[Node]) -> None:
        decision = await framework.decide(members[0], contenders)
        decisions.update((node.name, decision) for node in members)
        await asyncio.sleep(0)

    await for_each(classes.values(), decide, at_once=_CONCURRENCY)
    return decisions


async def status_of(client: Client, settings: Settings, registry: Registry | None) -> tuple[Survey, Summary]:
    """The targets are a running leader's, since only it is sure to have the right policy."""
    source = PolicySource(settings, registry, Metrics())
    try:
        found = await survey(client, settings, source.current, wall_clock())
        targets = found.targets
        if targets is None:
            targets = (await forecast(found, source.current)).exact.targets
    finally:
        await source.close()
    sizes = Counter(machine.owner(found.schedulers) for machine in found.nodes.values())
    strangers = {name: size for name, size in sizes.items() if name and name not in found.states}
    states = {**dict.fromkeys(strangers, SchedulerState.UNKNOWN), **found.states}
    return found, summarize(states, found.schedulers, sizes, {**strangers, **targets}, imbalance=0)
