"""Takes a node from the queue, decides from the present state what to write, and acts on the result."""

import asyncio
from dataclasses import dataclass

from maintainer import EnqueueReason, Move
from shuffler.api import keys
from shuffler.api.objects import Pause
from shuffler.cache.machines import Machine
from shuffler.cache.state import ClusterState
from shuffler.kube.client import busy_delay
from shuffler.kube.errors import KubeError
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.handoff.driver import HandoffDriver
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.permits import Permits
from shuffler.partitions.node.queue import NodeQueue, NodeToBeProcessed
from shuffler.partitions.node.rejections import Rejections
from shuffler.partitions.node.writer import OutdatedError, Writer
from shuffler.partitions.planning.rules import why_leaving
from shuffler.partitions.rebalance.wait import PlanWait
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Done, Failure, Result, Retry, Wait, Waitlist
from shuffler.runtime.timing import now

log = Log(__name__)

NEXT_PLAN = "the next plan"
_MOST_DENIALS = 2  # After so many, another target or another node is tried.


@dataclass(frozen=True)
class Worker:
    """Any number of `run` tasks may share one."""

    state: ClusterState
    moves: Moves
    decisions: Decisions
    plan_wait: PlanWait
    queue: NodeQueue
    waitlist: Waitlist
    permits: Permits
    handoffs: HandoffDriver
    rejections: Rejections
    writer: Writer

    async def run(self) -> None:
        while True:
            item = await self.queue.get()
            try:
                match await self._try(item):
                    case Wait() as wait:
                        self.waitlist.add(item.name, wait)
                    case Retry() as retry:
                        await self._back_off(item.name, retry)
                    case Done() if (record := self.moves[item.name]).failures and not record.move:
                        self.moves.forget_failures(item.name)
            finally:
                self.queue.done(item.name)

    async def _back_off(self, name: str, retry: Retry) -> None:
        count = self.moves.failed(name, retry.failure)
        if retry.failure is Failure.DENIED and count >= _MOST_DENIALS:
            self.decisions.refused(name)
        await self.rejections.after_failure(name, retry)
        self.queue.back_off(name, self.state.environment.backoff(retry.failure, count))
        await asyncio.sleep(retry.rest)

    async def _try(self, item: NodeToBeProcessed) -> Result:
        try:
            return await self._reconcile(item)
        except OutdatedError:
            self.moves.end_write(item.name)
            return Retry(Failure.CONFLICT)
        except KubeError as error:
            log.recurring("Cannot write; retrying with backoff", node=item.name, problem=str(error))
            if not error.may_have_landed:
                self.moves.end_write(item.name)
            rest = busy_delay(error, self.state.environment.random)
            failure = Failure.ERROR if rest or error.may_have_landed else Failure.REJECTED
            return Retry(failure, rest or 0, str(error))

    async def _reconcile(self, item: NodeToBeProcessed) -> Result:
        state = self.state
        if (machine := state.machines.get(item.name)) is None:
            return Done()
        in_handoff = keys.HANDOFF in machine.primary.annotations
        # A pause of everything still aborts handoffs, or their nodes would be out of use until it ends.
        paused = state.pause is Pause.ALL and not in_handoff
        if paused or self.plan_wait.applies_to(item.name, in_handoff=in_handoff):
            return Wait(NEXT_PLAN)
        move = self._decide(machine)
        if move and move.reason.disruptive and not item.reason.disruptive:
            return Wait(until=now())  # For its turn under the rate limit.
        if state.settings.dry_run:
            if move or item.reason is EnqueueReason.ANNOTATION_MISMATCH:
                owner = move.target if move else machine.primary.owner
                log.info("Would write", node=item.name, to=owner, reason=item.reason)
            return Done()

        result = self.permits.check(machine.primary)
        if move and isinstance(result, Done):
            result = await self.handoffs.step(machine, move)
            if state.maintainer.owners.get(item.name) == move.target:
                return result  # The reply to the commit has queued the node again, if it needs more.
        elif in_handoff:
            await self.handoffs.step(machine, None)  # Aborts it.
        if state.pause is Pause.ALL:
            return Wait(NEXT_PLAN)
        await self.writer.relabel(item.name)
        if not self.moves[item.name].move:  # A commit aligns the followers, which must not hold it up.
            await self.writer.repair(item.name)
        return result

    def _decide(self, machine: Machine) -> Move | None:
        state, name, inactive = self.state, machine.name, EnqueueReason.INACTIVE_SCHEDULER
        self.decisions.reconsider(name)
        self.decisions.place(name)
        move, owner = self.moves.ledger.moves.get(name), self.moves.ledger.owner(name)
        must_leave = self.moves.must_leave(name)
        if move and move.reason is not inactive and must_leave is inactive:
            # The owner has died since the move was decided, and the record must say why no handoff follows.
            return Move(move.target, inactive, why_leaving(owner, inactive, state.maintainer.describe))
        if machine.primary.owner is not None:
            return move
        if move:
            return Move(move.target, EnqueueReason.NO_SCHEDULER_NAME, move.cause)
        if owner and not must_leave:
            return Move(owner, EnqueueReason.NO_SCHEDULER_NAME, f"its NMNode belongs to {owner}")
        return None
