"""What the controller would make of a surveyed cluster: the same plugins and the same review, run once."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from maintainer import Ledger, SchedulerState
from shuffler.api import keys
from shuffler.api.groups import groups_of
from shuffler.api.handoff import Handoff, Phase
from shuffler.api.objects import Node
from shuffler.cache.state import LOANS_ENDED
from shuffler.inspection.survey import Survey
from shuffler.partitions.planning.plan import Plan, make_plan
from shuffler.partitions.planning.planner import Snapshot
from shuffler.partitions.planning.rules import joined, must_leave, resumed, still_good
from shuffler.plugins.framework import Decision, Framework, SchedulerSet
from shuffler.policy.source import Policy
from shuffler.reporting.mistakes import Mistake, find_mistakes
from shuffler.runtime.environment import in_batches
from shuffler.runtime.supervision import for_each

_CONCURRENCY = 32


@dataclass(frozen=True)
class Forecast:
    survey: Survey
    decisions: Mapping[str, Decision]
    ledger: Ledger  # With the moves that the controller would make as its pending ones.
    review: Plan  # Its snapshot is from before those moves, but with the handoffs under way.
    mistakes: Sequence[Mistake] = ()

    def warnings(self) -> list[str]:
        """Why the controller may not do as foretold."""
        found = self.survey
        warnings = [*found.all_warnings(), *(mistake.message for mistake in self.mistakes), *self.failures()]
        if refusal := self.review.exact.refusal:
            warnings.append(f"no node moves for fairness: {refusal}")
        if found.pause:
            warnings.append("the controller is paused, so moves wait for `shuffler resume`")
        return warnings

    def failures(self) -> list[str]:
        """Of the plugins, as they were run for this forecast."""
        failures = Counter(decision.failure for decision in self.decisions.values() if decision.failure)
        return [f"{count} nodes wait: {why}" for why, count in failures.most_common(3)]


async def forecast(found: Survey, policy: Policy, changes: Sequence[str] = ()) -> Forecast:
    """`changes` to the schedulers get an exact plan. Without any, drift within the tolerance stays."""
    states, changes = dict(found.states), [*changes, *found.provenance.changes]
    for name, scheduler in found.schedulers.items():  # A published state may be older than the spec.
        if states[name] in (SchedulerState.ACTIVE, SchedulerState.DRAINING):
            states[name] = SchedulerState.DRAINING if scheduler.draining else SchedulerState.ACTIVE
    nodes = [machine.primary for machine in found.nodes.values()]
    decisions = await _decide_all(nodes, policy.framework, SchedulerSet.of(found.schedulers, states))
    return await asyncio.to_thread(_plan_moves, found, states, decisions, policy, changes)


def _plan_moves(
    found: Survey,
    states: dict[str, SchedulerState],
    decisions: Mapping[str, Decision],
    policy: Policy,
    changes: Sequence[str],
) -> Forecast:
    ledger = _ledger_of(found, states, decisions, offers=not changes)
    weights = {name: scheduler.weight for name, scheduler in found.schedulers.items()}
    scores = {name: decision.scores for name, decision in decisions.items() if decision.scores}
    groups = groups_of(found.schedulers, ledger, lambda name: found.nodes[name].primary)
    snapshot = Snapshot.of(ledger, states, weights, groups=groups)
    # A running controller has seen these leave, which is a change to the schedulers like any other.
    movable = {owner for node_class, owner in snapshot.counts if owner and snapshot.takers(node_class, owner)}
    gone = [snapshot.describe(owner) for owner in sorted(movable - snapshot.active)]
    nodes = [machine.primary for machine in found.nodes.values()]
    lent = any(keys.LOAN in node.annotations for node in nodes)
    cause = joined([*changes]) or found.rebalance or joined(gone) or LOANS_ENDED * lent
    verdict = make_plan(snapshot, policy.tolerance, cause or None)
    for name, _, move in verdict.moves(ledger.cells, scores, set(ledger.moves)):
        ledger.set_move(name, move)
    mistakes = find_mistakes(
        policy, found.schedulers, states, nodes, shares=ledger.loads, targets=verdict.exact.targets
    )
    return Forecast(found, decisions, ledger, verdict, mistakes)


def _ledger_of(
    found: Survey, states: dict[str, SchedulerState], decisions: Mapping[str, Decision], *, offers: bool
) -> Ledger:
    """Adds the owners that name no Scheduler to `states`. Without `offers`, those count as withdrawn."""
    ledger = Ledger()
    for name, machine in found.nodes.items():
        owner, group = machine.owner(found.schedulers), decisions[name].group
        ledger.set_owner(name, owner)
        ledger.set_node_class(name, group)
        if owner is None or states.setdefault(owner, SchedulerState.UNKNOWN) is SchedulerState.UNKNOWN:
            continue
        handoff = Handoff.of(machine.primary)
        if handoff is None or (handoff.phase is Phase.OFFERED and not offers):
            continue
        move = resumed(handoff, must_leave(group, owner, states), "its handoff is under way")
        if still_good(move, group, owner, states):
            ledger.set_move(name, move)
    return ledger


async def _decide_all(
    nodes: list[Node], framework: Framework, scheduler_set: SchedulerSet
) -> dict[str, Decision]:
    class_key = await framework.class_key(scheduler_set)
    classes: dict[Hashable, list[Node]] = {}
    async for node in in_batches(nodes):
        classes.setdefault(class_key(node) if class_key else node.name, []).append(node)
    decisions: dict[str, Decision] = {}

    async def decide(members: list[Node]) -> None:
        decision = await framework.decide(members[0], scheduler_set)
        decisions.update((node.name, decision) for node in members)
        await asyncio.sleep(0)

    await for_each(classes.values(), decide, at_once=_CONCURRENCY)
    return decisions
