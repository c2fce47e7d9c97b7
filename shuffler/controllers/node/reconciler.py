"""The work on one node: whether it needs any, what to write, and what to do when that fails."""

import asyncio
from collections.abc import Callable, Mapping

from maintainer import EnqueueReason, Ledger, Move
from shuffler.api import keys
from shuffler.api.handoff import Phase
from shuffler.api.objects import Pause, Scheduler
from shuffler.cluster.machines import Machine, Machines
from shuffler.cluster.moves import Moves
from shuffler.controllers.node.handoff.driver import Driver, Setback
from shuffler.controllers.node.permits import Binding
from shuffler.controllers.node.queue import NodeQueue, NodeToBeProcessed
from shuffler.controllers.node.writer import OutdatedError, OwnerWriter
from shuffler.kube.client import busy_delay
from shuffler.kube.errors import KubeError
from shuffler.plugins.framework import Framework
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import backoff, in_batches

log = Log(__name__)

_REFUSALS_BEFORE_REPLANNING = 3
_DENIALS_BEFORE_REPLANNING = 2
_FIRST_DENIAL_BACKOFF = 2.0
_LONGEST_DENIAL_BACKOFF = 120.0
_CONFLICTS_BEFORE_BACKOFF = 5  # A node whose status changes often needs a few quick tries.


class Worker:
    """Any number of `run` tasks may share one."""

    def __init__(
        self,
        queue: NodeQueue,
        machines: Machines,
        ledger: Ledger,
        moves: Moves,
        schedulers: Mapping[str, Scheduler],
        framework: Callable[[], Framework],
        writer: OwnerWriter,
        driver: Driver,
        may_write: Callable[[], bool],
        *,
        dry_run: bool,
    ) -> None:
        self._queue = queue
        self._machines = machines
        self._ledger = ledger
        self._moves = moves
        self._schedulers = schedulers
        self._framework = framework
        self.binding = Binding(ledger, self.enqueue, self._denied)
        self._writer = writer
        self._driver = driver
        self._handoffs = driver.handoffs
        self._dry_run = dry_run
        self._may_write = may_write
        self._parked: set[str] = set()  # Taken from the queue when nothing could be decided.

    def enqueue(self, name: str) -> None:
        """Queue a node if it needs work, and take it off the queue if not."""
        self.binding.update(name)
        if (machine := self._machines.get(name)) and (reason := self._needs(machine)):
            self._queue.add(
                NodeToBeProcessed(name, reason, name in self._handoffs or self.binding.permitted(name))
            )
        else:
            self._queue.discard(name)
            self._parked.discard(name)

    async def unpark(self) -> None:
        parked, self._parked = self._parked, set()
        async for name in in_batches(sorted(parked)):
            self.enqueue(name)

    async def run(self) -> None:
        while True:
            item = await self._queue.get()
            try:
                await self._process(item)
                if item.name not in self._ledger.moves:
                    self._queue.succeeded(item.name)
            except OutdatedError:
                self._not_writing(item.name)
                self._queue.retry(item, free_tries=_CONFLICTS_BEFORE_BACKOFF)
            except KubeError as error:
                await self._failed(item, error)
            finally:
                self._queue.done(item.name)

    def _needs(self, machine: Machine) -> EnqueueReason | None:
        move = self._ledger.moves.get(machine.name)
        if machine.primary.owner is None:
            return EnqueueReason.NO_SCHEDULER_NAME
        if reason := move.reason if move else self._moves.must_leave(machine.name):
            return reason
        wrong = (
            machine.disagreeing() or self._mislabelled(machine) or keys.HANDOFF in machine.primary.annotations
        )
        return EnqueueReason.ANNOTATION_MISMATCH if wrong else None

    def _mislabelled(self, machine: Machine) -> bool:
        return machine.primary.labels.get(keys.LABEL) != self._driver.label(machine.primary)

    async def _process(self, item: NodeToBeProcessed) -> None:
        """Decide from the present state, not from the one that the node was queued in."""
        machine = self._machines.get(item.name)
        if machine is None:
            return
        in_handoff = keys.HANDOFF in machine.primary.annotations
        # A pause of everything still aborts handoffs, or their nodes would be out of use until it ends.
        if not self._may_write() or (self._moves.pause is Pause.ALL and not in_handoff):
            self._parked.add(item.name)
            return
        move = self._decide(machine)
        if move and move.reason.disruptive and not item.reason.disruptive:
            self.enqueue(item.name)  # It must wait its turn under the rate limit.
        elif self._dry_run:
            if move or item.reason is EnqueueReason.ANNOTATION_MISMATCH:
                owner = move.target if move else machine.primary.owner
                log.info("Would write", node=item.name, to=owner, reason=item.reason)
        else:
            if move and self._cleared(machine, move):
                await self._step(machine, move)
            elif in_handoff:
                await self._step(machine, None)  # Aborts it.
            await self._repair(item.name)

    async def _step(self, machine: Machine, move: Move | None) -> None:
        self._moves.writing(machine.name)
        setback = await self._driver.step(machine, move)
        self._not_writing(machine.name)
        if setback and machine.name in self._ledger.moves:
            self._set_back(machine.name, setback)

    async def _repair(self, name: str) -> None:
        if self._moves.pause is Pause.ALL:
            self._parked.add(name)
            return
        if (machine := self._machines.get(name)) and self._mislabelled(machine):
            await self._writer.relabel(machine.primary, self._driver.label(machine.primary))
        if (machine := self._machines.get(name)) and machine.primary.owner and machine.disagreeing():
            await self._writer.repair(machine)

    def _not_writing(self, name: str) -> None:
        phase = self._driver.phase(name)
        self._moves.not_writing(name, in_handoff=phase is not None, offered=phase is Phase.OFFERED)

    def _decide(self, machine: Machine) -> Move | None:
        if machine.name not in self._ledger.moves:
            self._moves.place(machine.name)
        move, owner = self._ledger.moves.get(machine.name), self._ledger.owner(machine.name)
        inactive = EnqueueReason.INACTIVE_SCHEDULER
        if move and move.reason is not inactive and self._moves.must_leave(machine.name) is inactive:
            # The owner has died since the move was decided, and the record must say why no handoff follows.
            return Move(move.target, inactive, self._moves.why_leaving(owner, inactive))
        if machine.primary.owner is not None:
            return move
        if move:
            return Move(move.target, EnqueueReason.NO_SCHEDULER_NAME, move.cause)
        if owner and not self._moves.must_leave(machine.name):
            return Move(owner, EnqueueReason.NO_SCHEDULER_NAME, f"its NMNode belongs to {owner}")
        return None

    def _cleared(self, machine: Machine, move: Move) -> bool:
        """Inheriting an NMNode's owner is no decision, and a handoff under way has been permitted."""
        name = machine.name
        if name not in self._ledger.moves or (name in self._handoffs and self._moves.is_under_way(name)):
            return True
        return self.binding.clears(self._framework(), machine.primary, self._schedulers[move.target], move)

    def _denied(self, name: str, why: str) -> None:
        if self._back_off(name, why) >= _DENIALS_BEFORE_REPLANNING:
            self._moves.refused(name)

    def _set_back(self, name: str, setback: Setback) -> None:
        """A node that must move goes to another scheduler first. For fairness, another node is tried."""
        target = self._ledger.destination(name)
        if setback.by_target if self._moves.must_leave(name) else setback.tried:
            self._moves.refused(name)
        if setback.tried or self._ledger.destination(name) != target:
            self._back_off(name, setback.why)

    def _back_off(self, name: str, why: str) -> int:
        log.recurring("A move was denied; retrying with backoff", node=name, why=why)
        denials = self._queue.retry(NodeToBeProcessed(name, self._ledger.moves[name].reason))
        self._queue.postpone(name, backoff(denials, _FIRST_DENIAL_BACKOFF, _LONGEST_DENIAL_BACKOFF))
        return denials

    async def _failed(self, item: NodeToBeProcessed, error: KubeError) -> None:
        log.recurring("Cannot write; retrying with backoff", node=item.name, problem=str(error))
        failures, rest = self._queue.retry(item), busy_delay(error)
        if not error.may_have_landed:
            self._not_writing(item.name)
            if failures >= _REFUSALS_BEFORE_REPLANNING and rest is None and item.throttled:
                self._moves.refused(item.name)
        await asyncio.sleep(rest or 0)  # A busy server gets a rest from this worker, not just this node.
