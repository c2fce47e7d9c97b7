"""Carries out one step of a node's move: asks the state machine, and writes what it says."""

from msgspec.structs import replace

from maintainer import EnqueueReason, Move, SchedulerState
from shuffler.api import keys
from shuffler.api.handoff import Handoff, Outcome, Phase
from shuffler.api.objects import Node
from shuffler.cache.machines import Machine
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.partitions.changes import HandoffEnded
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.handoff.budget import Budget
from shuffler.partitions.handoff.drain import Drains
from shuffler.partitions.handoff.parties import Parties, parties_to
from shuffler.partitions.handoff.protocol import Awaiting, Situation, next_step
from shuffler.partitions.handoff.scheduler_backoff import SchedulerBackoff
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.labels import labels_during, labels_for
from shuffler.partitions.node.writer import OutdatedError, Writer
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Done, Failure, Result, Retry, Wait, Waitlist
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import now

log = Log(__name__)

_AGREEMENT = "a scheduler that is backing off to agree"


class HandoffDriver:
    def __init__(
        self,
        state: ClusterState,
        client: Client,
        moves: Moves,
        decisions: Decisions,
        writer: Writer,
        waitlist: Waitlist,
    ) -> None:
        self._moves = moves
        self._decisions = decisions
        self._state = state
        self._writer = writer
        self._waitlist = waitlist
        self._budget = Budget(state, moves, waitlist)
        self._drains = Drains(state, client, moves, waitlist)
        self._backoffs = {phase: SchedulerBackoff(state) for phase in Phase}

    async def run(self) -> None:
        await run_all(self._budget.run, self._drains.run)

    async def step(self, machine: Machine, move: Move | None) -> Result:
        """Without a move, or with one to another target, this aborts the handoff that the node shows."""
        node, moves = machine.primary, self._moves
        if move is None:
            return await self._end(machine, None, Outcome.ABORTED)
        moves.begin_write(node.name)
        parties = parties_to(self._state, node, move.target)
        match next_step(self._situation(node, move, parties)):
            case Outcome.HELD:
                result = await self._keep(machine, move)
            case Outcome.TIMEOUT if moves[node.name].handoff is None:
                self._state.changes.emit(HandoffEnded(Outcome.TIMEOUT))
                result = _retry(node.name, f"the pods of {parties.group or node.owner} cannot be read")
            case Outcome() as outcome:
                result = await self._end(machine, move, outcome)
            case Phase() as phase:
                result = await self._enter(node, move, phase, parties.group)
            case Awaiting.BUDGET:
                result = self._budget.wait(node)
            case Awaiting.PODS:
                result = self._drains.ask(node, parties.group)
            case Awaiting.DRAIN:
                result = self._drains.wait(node)
            case Awaiting.ANSWER:
                result = Wait(until=moves[node.name].since + self._state.settings.handoff_timeout)
        moves.end_write(node.name)
        return result

    def _situation(self, node: Node, move: Move, parties: Parties) -> Situation:
        state, record = self._state, self._moves[node.name]
        situation = Situation(
            source=parties.owner.handoff if parties.owner else None,
            target=state.schedulers[move.target].handoff,
            budget=self._budget.allows(node),
            leaves_group=bool(parties.group),
        )
        if situation.drains and not record.releasing:
            situation = replace(situation, pods=self._drains.answer(node, parties.group))
        if (handoff := record.handoff) is None:
            return situation
        owner_unknown = state.states.get(handoff.source) is SchedulerState.UNKNOWN
        # The target or the owner has changed its group since, so a label is on that should have gone.
        outdated = record.releasing and parties.group not in ("", handoff.group)
        return replace(
            situation,
            phase=handoff.phase,
            wanted=handoff.target == move.target and not (owner_unknown or outdated),
            reserved=handoff.answered(node, keys.RESERVED),
            refused=handoff.answered(node, keys.REFUSED),
            released=handoff.answered(node, keys.RELEASED),
            drained=record.drained,
            timed_out=now() >= record.since + state.settings.handoff_timeout,
        )

    async def _enter(self, node: Node, move: Move, phase: Phase, group: str) -> Result:
        source, offer = node.owner or "", self._moves[node.name].handoff
        if offer:
            self._agreed(Phase.OFFERED, move.target)
        elif self._moves[node.name].needs_dry_run:
            # The node would be out of use for nothing, if the commit is going to be rejected again.
            await self._writer.check_move(node, move, labels_for(self._state, node, move.target))
            self._moves.dry_run_passed(node.name)
            return Wait(until=now())  # The budget, and all else, may have changed meanwhile.
        elif delayed := self._back_off(node.name, phase, source, move):
            return delayed
        # A slot that is taken already is for an earlier write, which may have landed whatever this one does.
        taken = phase is Phase.RELEASING and self._budget.take(node)
        handoff_id = offer.id if offer else self._state.environment.new_id()
        handoff = Handoff(handoff_id, source, move.target, phase, group if phase is Phase.RELEASING else "")
        labels = labels_during(self._state, node, handoff)
        try:
            await self._writer.set_handoff(node, handoff.encode(), labels, move.reason)
        except (OutdatedError, KubeError) as error:
            if taken and (isinstance(error, OutdatedError) or not error.may_have_landed):
                self._budget.give_back(node.name)
            raise
        return Done()

    def _back_off(self, name: str, first: Phase, source: str, move: Move) -> Wait | Retry | None:
        """No handoff begins while a scheduler that it would have to ask is backing off."""
        target = move.target
        asked = {Phase.RELEASING: source} | ({Phase.OFFERED: target} if first is Phase.OFFERED else {})
        for phase, scheduler in asked.items():
            if (next_try := self._backoffs[phase].next_try(scheduler)) > now():
                if scheduler == target and self._moves.must_leave(name):  # Another target may do.
                    self._decisions.refused(name)
                if (present := self._moves.ledger.moves.get(name)) and present.target == target:
                    return Wait(_AGREEMENT, next_try)
                return _retry(name, f"{scheduler} keeps refusing or ignoring handoffs")
        for phase, scheduler in asked.items():
            self._backoffs[phase].asking(scheduler)
        return None

    def _agreed(self, phase: Phase, scheduler: str) -> None:
        if self._backoffs[phase].agreed(scheduler):
            self._waitlist.wake(_AGREEMENT)

    async def _keep(self, machine: Machine, move: Move) -> Result:
        """A pod is headed for the node. That is no scheduler's fault, and no other target would help."""
        state = self._state
        if self._moves[machine.name].handoff:
            await self._end(machine, move, Outcome.HELD)
        else:
            state.changes.emit(HandoffEnded(Outcome.HELD))
        if machine.name in self._moves.ledger.moves and not self._moves.must_leave(machine.name):
            self._decisions.refused(machine.name)
        return Retry(Failure.HANDOFF)

    async def _end(self, machine: Machine, move: Move | None, outcome: Outcome) -> Result:
        state, node, record = self._state, machine.primary, self._moves[machine.name]
        if move and outcome.commits:
            await self._writer.move(machine, move, labels_for(state, node, move.target))
        else:
            reason = move.reason if move else EnqueueReason.ANNOTATION_MISMATCH
            await self._writer.set_handoff(node, None, labels_for(state, node, node.owner), reason)
        if (handoff := record.handoff) is None:
            return Done()
        state.changes.emit(HandoffEnded(outcome))
        log.debug("Handoff ended", node=node.name, source=handoff.source, to=handoff.target, result=outcome)
        offered = handoff.phase is Phase.OFFERED
        asked = handoff.target if offered else handoff.source
        if outcome.commits:
            self._agreed(handoff.phase, asked)
        elif outcome not in (Outcome.ABORTED, Outcome.HELD):
            self._backoffs[handoff.phase].failed(asked, record.since)
            if node.name in self._moves.ledger.moves:
                # A node that must leave gains nothing from another target if its owner is the one at fault.
                if offered or not self._moves.must_leave(node.name):
                    self._decisions.refused(node.name)
                verb = "refused" if outcome is Outcome.REFUSED else f"timed out in {handoff.phase} on"
                return _retry(node.name, f"{asked} {verb} the handoff")
        return Done()


def _retry(name: str, why: str) -> Retry:
    log.recurring("A move was denied; retrying with backoff", node=name, why=why)
    return Retry(Failure.HANDOFF)
