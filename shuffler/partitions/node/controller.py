"""Queues each node that needs work, and runs the workers."""

from maintainer import EnqueueReason
from shuffler.api import keys
from shuffler.cache import changes
from shuffler.cache.machines import Machine
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.partitions.handoff.driver import HandoffDriver
from shuffler.partitions.node.labels import mislabelled
from shuffler.partitions.node.overwrites import Overwrites
from shuffler.partitions.node.permits import Permits
from shuffler.partitions.node.queue import NodeQueue, NodeToBeProcessed
from shuffler.partitions.node.rejections import Rejections
from shuffler.partitions.node.worker import NEXT_REVIEW, Worker
from shuffler.partitions.node.writer import Writer
from shuffler.runtime.retry import Failure, Waitlist
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import Wakeup


class NodeController:
    def __init__(self, state: ClusterState, client: Client, queue: NodeQueue) -> None:
        self._state = state
        self._queue = queue
        self._waitlist = waitlist = Waitlist(self._enqueue)
        writer = Writer(state, client)
        self._permits = Permits(state, waitlist)
        self._handoffs = HandoffDriver(state, client, writer, waitlist)
        rejections = Rejections(state, self._handoffs, writer)
        self._worker = Worker(state, queue, waitlist, self._permits, self._handoffs, rejections, writer)
        self._reviewed = Wakeup()
        self._overdue = Wakeup()
        self._binder_changed = Wakeup()
        self._labelling: set[object] = set()  # All that the labels depend on, in the Schedulers.
        self._check_labels = True  # Any node's label may be wrong, without a change to say so.
        subscribe = state.changes.subscribe
        subscribe(Overwrites(state, queue).observe, changes.NodeUpdated)
        subscribe(self._node_changed, changes.NodeChanged, changes.NodeClassChanged, changes.MoveChanged)
        subscribe(self._labels_may_change, changes.SchedulersChanged, changes.TermChanged)
        subscribe(self._reviewed.notice, changes.Reviewed)
        subscribe(self._overdue.notice, changes.ReviewOverdue)
        subscribe(self._binder_changed.notice, changes.BinderChanged)

    async def run(self) -> None:
        workers = [self._worker.run] * self._state.settings.concurrency
        feeders = self._resync_after_reviews, self._enqueue_overdue, self._enqueue_when_guarded
        await run_all(*feeders, self._permits.run, self._handoffs.run, *workers)

    async def resync(self) -> None:
        """Queue every node whose Node, NMNode, CNR and label do not agree."""
        suspects = self._state.ledger if self._check_labels else self._state.machines.disagreeing
        self._check_labels = False
        async for name in self._state.environment.in_batches(sorted(suspects)):
            self._enqueue(name)

    async def _resync_after_reviews(self) -> None:
        while True:
            await self._reviewed.wait()
            async for name in self._state.environment.in_batches(self._waitlist.waiting(NEXT_REVIEW)):
                self._enqueue(name)
            await self.resync()

    async def _enqueue_overdue(self) -> None:
        state = self._state
        while True:
            await self._overdue.wait()
            names = set(self._waitlist.waiting(NEXT_REVIEW))
            names.update(
                *(cell for (_, to), cell in state.ledger.cells.items() if to in state.rebalance.exempt)
            )
            async for name in state.environment.in_batches(sorted(names)):
                self._enqueue(name)
            await self.resync()

    async def _enqueue_when_guarded(self) -> None:
        """Once a binder leads, a move within a group has nothing left to wait for."""
        state = self._state
        while True:
            await self._binder_changed.wait()
            if state.binder_leads:
                async for name in state.environment.in_batches(list(state.ledger.moves)):
                    self._enqueue(name)

    def _labels_may_change(self, change: changes.Change) -> None:
        schedulers = self._state.schedulers.values()
        labelling: set[object] = {(s.name, s.spec.label_nodes, s.spec.group, s.invalid) for s in schedulers}
        self._check_labels |= labelling != self._labelling or isinstance(change, changes.TermChanged)
        self._labelling = labelling

    def _node_changed(self, change: changes.NodeNews) -> None:
        self._enqueue(change.name)

    def _enqueue(self, name: str) -> None:
        """Queue a node if it needs work, and take it off the queue if not."""
        self._waitlist.discard(name)
        machine = self._state.machines.get(name)
        if self._state.term and machine and (item := self._work_on(machine)):
            self._queue.add(item)
        else:
            self._queue.discard(name)
            self._state.moves.rejections.pop(name, None)
        if machine is None:
            self._queue.forget(name)

    def _work_on(self, machine: Machine) -> NodeToBeProcessed | None:
        state, node, record = self._state, machine.primary, self._state.moves[machine.name]
        if node.owner is None:
            reason: EnqueueReason | None = EnqueueReason.NO_SCHEDULER_NAME
        else:
            reason = record.move.reason if record.move else state.must_leave(node.name)
        leftovers = keys.HANDOFF in node.annotations or keys.LOAN in node.annotations
        if not reason and (leftovers or machine.disagreeing() or mislabelled(state, node)):
            reason = EnqueueReason.ANNOTATION_MISMATCH
        had_its_turn = bool(record.handoff or record.permitted or record.denial)
        failing = record.keeps_failing(Failure.ERROR, Failure.REJECTED)
        return NodeToBeProcessed(node.name, reason, had_its_turn, failing) if reason else None
