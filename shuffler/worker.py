"""The work on one node: whether it needs any, what to write, and what to do when that fails."""

import asyncio
from collections.abc import Callable, Mapping

from maintainer import EnqueueReason, Ledger, Move
from shuffler.binding import Binding
from shuffler.kube.client import busy_delay
from shuffler.kube.errors import KubeError
from shuffler.logs import Log
from shuffler.machines import Machine, Machines
from shuffler.moves import Moves
from shuffler.node_queue import NodeQueue, NodeToBeProcessed
from shuffler.objects import Scheduler
from shuffler.owner_writer import OutdatedError, OwnerWriter
from shuffler.plugins.framework import Framework
from shuffler.timing import backoff, in_batches

log = Log(__name__)

_REFUSALS_BEFORE_REPLANNING = 3
_DENIALS_BEFORE_REPLANNING = 2
_FIRST_DENIAL_BACKOFF = 2.0
_LONGEST_DENIAL_BACKOFF = 120.0
_CONFLICTS_BEFORE_BACKOFF = 5  # A node whose status changes often needs a few quick tries.


class Worker:
    """Any number of `run` tasks may share one. `writer` is None in a dry run."""

    def __init__(
        self,
        queue: NodeQueue,
        machines: Machines,
        ledger: Ledger,
        moves: Moves,
        schedulers: Mapping[str, Scheduler],
        framework: Callable[[], Framework],
        writer: OwnerWriter | None,
        may_write: Callable[[], bool],
    ) -> None:
        self._queue = queue
        self._machines = machines
        self._ledger = ledger
        self._moves = moves
        self._schedulers = schedulers
        self._framework = framework
        self.binding = Binding(ledger, self.enqueue, self._denied)
        self._writer = writer
        self._may_write = may_write
        self._parked: set[str] = set()  # Taken from the queue when nothing could be decided.

    def enqueue(self, name: str) -> None:
        """Queue a node if it needs work, and take it off the queue if not."""
        self.binding.update(name)
        if (machine := self._machines.get(name)) and (reason := self._needs(machine)):
            self._queue.add(NodeToBeProcessed(name, reason, self.binding.permitted(name)))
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
                self._moves.under_way.discard(item.name)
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
        return EnqueueReason.ANNOTATION_MISMATCH if machine.disagreeing() else None

    async def _process(self, item: NodeToBeProcessed) -> None:
        """Decide from the present state, not from the one that the node was queued in."""
        machine = self._machines.get(item.name)
        if machine is None:
            return
        if not self._may_write():
            self._parked.add(item.name)
            return
        move = self._decide(machine)
        repair = machine.primary.owner and machine.disagreeing()
        if move and move.reason.disruptive and not item.reason.disruptive:
            self.enqueue(item.name)  # It must wait its turn under the rate limit.
        elif self._writer is None:
            if move or repair:
                owner = move.target if move else machine.primary.owner
                log.info("Would write", node=item.name, to=owner, reason=item.reason)
        elif move:
            if self._cleared(machine, move):
                self._moves.under_way.add(item.name)
                await self._writer.move(machine, move)
        elif repair:
            await self._writer.repair(machine)

    def _decide(self, machine: Machine) -> Move | None:
        if machine.name not in self._ledger.moves:
            self._moves.place(machine.name)
        move, owner = self._ledger.moves.get(machine.name), self._ledger.owner(machine.name)
        if machine.primary.owner is not None:
            return move
        if move:
            return Move(move.target, EnqueueReason.NO_SCHEDULER_NAME, move.cause)
        if owner and not self._moves.must_leave(machine.name):
            return Move(owner, EnqueueReason.NO_SCHEDULER_NAME, f"its NMNode belongs to {owner}")
        return None

    def _cleared(self, machine: Machine, move: Move) -> bool:
        """Inheriting an NMNode's owner is no decision, and so nothing to reserve or permit."""
        return machine.name not in self._ledger.moves or self.binding.clears(
            self._framework(), machine.primary, self._schedulers[move.target], move
        )

    def _denied(self, name: str, why: str) -> None:
        move = self._ledger.moves[name]
        log.recurring("A move was denied; retrying with backoff", node=name, to=move.target, why=why)
        denials = self._queue.retry(NodeToBeProcessed(name, move.reason))
        self._queue.postpone(name, backoff(denials, _FIRST_DENIAL_BACKOFF, _LONGEST_DENIAL_BACKOFF))
        if denials >= _DENIALS_BEFORE_REPLANNING:
            self._moves.refused(name)

    async def _failed(self, item: NodeToBeProcessed, error: KubeError) -> None:
        log.recurring("Cannot write; retrying with backoff", node=item.name, problem=str(error))
        failures, rest = self._queue.retry(item), busy_delay(error)
        if not error.may_have_landed:
            self._moves.under_way.discard(item.name)
            if failures >= _REFUSALS_BEFORE_REPLANNING and rest is None and item.reason.disruptive:
                self._moves.refused(item.name)
        await asyncio.sleep(rest or 0)  # A busy server gets a rest from this worker, not just this node.
