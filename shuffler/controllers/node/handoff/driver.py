"""Carries out one step of a node's handoff: asks the state machine, and writes what it says."""

import secrets
from collections.abc import Container, Mapping
from typing import NamedTuple

from maintainer import EnqueueReason, Move, SchedulerState
from shuffler.api import keys
from shuffler.api.handoff import Handoff, Phase
from shuffler.api.objects import Kind, Node, Scheduler
from shuffler.cluster.machines import Machine
from shuffler.controllers.node.handoff.budget import Tracked, Tracker
from shuffler.controllers.node.handoff.protocol import Outcome, Situation, Wait, next_step
from shuffler.controllers.node.handoff.scheduler_backoff import Reluctance
from shuffler.controllers.node.writer import OutdatedError, OwnerWriter
from shuffler.kube.errors import KubeError
from shuffler.reporting.metrics import Metrics
from shuffler.runtime.logs import Log

log = Log(__name__)


class Setback(NamedTuple):
    """The move was not made, and should not be tried again at once."""

    why: str
    by_target: bool
    tried: bool = True  # False: the scheduler in question is being given a rest, and the node will come back.


class Driver:
    def __init__(
        self,
        tracker: Tracker,
        writer: OwnerWriter,
        schedulers: Mapping[str, Scheduler],
        states: Mapping[str, SchedulerState],
        metrics: Metrics,
    ) -> None:
        self.handoffs: Container[str] = tracker.handoffs  # The nodes that are in one.
        self._tracker = tracker
        self._writer = writer
        self._schedulers = schedulers
        self._states = states
        self._metrics = metrics
        self._reluctance = {phase: Reluctance() for phase in Phase}

    def phase(self, name: str) -> Phase | None:
        tracked = self._tracker.handoffs.get(name)
        return tracked.handoff.phase if tracked else None

    def label(self, node: Node) -> str | None:
        """What the node's label should be."""
        return None if self.phase(node.name) is Phase.RELEASING else self._label_for(node.owner, node)

    async def step(self, machine: Machine, move: Move | None) -> Setback | None:
        """Without a move, or with one to another target, this aborts the handoff that the node shows."""
        node, tracked = machine.primary, self._tracker.handoffs.get(machine.name)
        source = node.owner or ""
        step = next_step(self._situation(node, tracked, move)) if move else Outcome.ABORTED
        if isinstance(step, Outcome):
            return await self._end(machine, tracked, move, step)
        if step is Wait.BUDGET:
            self._tracker.await_budget(node.name, source)
        elif step is Wait.DRAIN:
            self._tracker.await_drain(node.name, source)
        elif isinstance(step, Phase) and move:
            return await self._enter(step, node, tracked, move)
        return None

    def _situation(self, node: Node, tracked: Tracked | None, move: Move) -> Situation:
        """An NMNode alone always moves at once: only Gödel uses those, and its binder settles conflicts."""
        source, state = node.owner or "", self._states.get(node.owner or "", SchedulerState.INACTIVE)
        live = state is not SchedulerState.INACTIVE and node.kind is Kind.NODE and source in self._schedulers
        modes = self._schedulers[source].handoff if live else None, self._schedulers[move.target].handoff
        budget = self._tracker.has_budget(node.name, source)
        if tracked is None:
            return Situation(*modes, budget=budget)
        handoff = tracked.handoff
        return Situation(
            *modes,
            handoff.phase,
            wanted=handoff.target == move.target and state is not SchedulerState.UNKNOWN,
            reserved=handoff.answered(node, keys.RESERVED),
            refused=handoff.answered(node, keys.REFUSED),
            released=handoff.answered(node, keys.RELEASED),
            drained=tracked.drained,
            timed_out=tracked.timed_out,
            budget=budget,
        )

    async def _enter(self, phase: Phase, node: Node, tracked: Tracked | None, move: Move) -> Setback | None:
        source = node.owner or ""
        if tracked:
            self._agreed(Phase.OFFERED, move.target)
        elif setback := self._hold_back(node.name, phase, source, move.target):
            return setback
        # Budget that is held already is for an earlier write, which may have landed whatever this one does.
        taken = phase is Phase.RELEASING and self._tracker.take_budget(node.name, source)
        handoff = Handoff(tracked.handoff.id if tracked else secrets.token_hex(8), source, move.target, phase)
        label = self._label_for(source, node) if phase is Phase.OFFERED else None
        try:
            await self._writer.set_handoff(node, handoff.encode(), label, move.reason)
        except (OutdatedError, KubeError) as error:
            if taken and (isinstance(error, OutdatedError) or not error.may_have_landed):
                self._tracker.return_budget(node.name, source)
            raise
        return None

    def _agreed(self, phase: Phase, scheduler: str) -> None:
        if self._reluctance[phase].agreed(scheduler):
            self._tracker.remind_now()

    def _hold_back(self, node: str, first: Phase, source: str, target: str) -> Setback | None:
        """No handoff begins while a scheduler that it would have to ask is being given a rest."""
        asked = {Phase.RELEASING: source} | ({Phase.OFFERED: target} if first is Phase.OFFERED else {})
        for phase, name in asked.items():
            if delay := self._reluctance[phase].delay(name):
                self._tracker.remind(node, delay)
                return Setback(f"{name} keeps refusing or ignoring handoffs", name == target, tried=False)
        for phase, name in asked.items():
            self._reluctance[phase].asking(name)
        return None

    async def _end(
        self, machine: Machine, tracked: Tracked | None, move: Move | None, outcome: Outcome
    ) -> Setback | None:
        node = machine.primary
        if move and outcome.commits:
            await self._writer.move(machine, move, self._label_for(move.target, node))
        else:
            await self._writer.set_handoff(
                node,
                None,
                self._label_for(node.owner, node),
                move.reason if move else EnqueueReason.ANNOTATION_MISMATCH,
            )
        if tracked is None:
            return None
        handoff = tracked.handoff
        self._metrics.count_handoff(outcome)
        log.debug("Handoff ended", node=node.name, source=handoff.source, to=handoff.target, result=outcome)
        offered = handoff.phase is Phase.OFFERED
        reluctance, asked = self._reluctance[handoff.phase], handoff.target if offered else handoff.source
        reluctance.keep_only(self._schedulers)
        if outcome.commits:
            self._agreed(handoff.phase, asked)
        elif outcome is not Outcome.ABORTED:
            reluctance.failed(asked, tracked.since)
            verb = "refused" if outcome is Outcome.REFUSED else f"timed out in {handoff.phase} on"
            return Setback(f"{asked} {verb} the handoff", by_target=offered)
        return None

    def _label_for(self, owner: str | None, node: Node) -> str | None:
        """While an owner's spec is not known, a label that names it stays."""
        present, scheduler = node.labels.get(keys.LABEL), self._schedulers.get(owner or "")
        if node.kind is not Kind.NODE:
            return present
        if scheduler and not scheduler.invalid:
            return owner if scheduler.spec.label_nodes else None
        return (
            present if present == owner and self._states.get(owner or "") is SchedulerState.UNKNOWN else None
        )
