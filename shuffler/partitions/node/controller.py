"""Queues each node that needs work, and runs the workers."""

from maintainer import EnqueueReason
from shuffler.api import keys
from shuffler.cache.machines import Machine
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.partitions.changes import MoveChanged, Planned
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.handoff.driver import HandoffDriver
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.labels import mislabelled
from shuffler.partitions.node.permits import Permits
from shuffler.partitions.node.queue import NodeQueue, NodeToBeProcessed
from shuffler.partitions.node.rejections import Rejections
from shuffler.partitions.node.worker import NEXT_PLAN, Worker
from shuffler.partitions.node.writer import Writer
from shuffler.partitions.rebalance.wait import PlanWait
from shuffler.runtime.retry import Failure, Waitlist
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import Wakeup


class NodeController:
    def __init__(
        self,
        state: ClusterState,
        client: Client,
        queue: NodeQueue,
        moves: Moves,
        decisions: Decisions,
        plan_wait: PlanWait,
    ) -> None:
        self._state = state
        self._queue = queue
        self._moves = moves
        self._plan_wait = plan_wait
        self._waitlist = waitlist = Waitlist(self._enqueue)
        writer = Writer(state, client, moves)
        self._permits = permits = Permits(state, moves, waitlist)
        self._handoffs = handoffs = HandoffDriver(state, client, moves, decisions, writer, waitlist)
        rejections = Rejections(state, moves, decisions, handoffs, writer)
        self._worker = Worker(
            state, moves, decisions, plan_wait, queue, waitlist, permits, handoffs, rejections, writer
        )
        self._wakeup = Wakeup()
        self._labelling: object = None  # All that the labels depend on, other than the nodes.
        self._check_labels = True  # Any node's label may be wrong, without a change to say so.
        self._guarded = False  # The pending moves have been queued since the binder came to lead.
        self.look_again = self._wakeup.set
        state.changes.subscribe(lambda change: self._enqueue(change.name), MoveChanged)
        state.changes.subscribe(self._wakeup.notice, Planned)

    async def run(self) -> None:
        workers = [self._worker.run] * self._state.settings.concurrency
        await run_all(self._feed, self._permits.run, self._handoffs.run, *workers)

    def follow(self) -> None:
        state, schedulers = self._state, self._state.schedulers.values()
        labelling = state.term, {(s.name, s.spec.label_nodes, s.spec.group, s.invalid) for s in schedulers}
        self._check_labels |= labelling != self._labelling
        self._labelling = labelling
        self._guarded &= state.binder_leads
        if state.binder_leads != self._guarded:
            self.look_again()

    async def _feed(self) -> None:
        """Queues the nodes whose wait may be over, although they have not changed themselves."""
        while True:
            await self._wakeup.wait()
            await self._enqueue_all(self._waitlist.waiting(NEXT_PLAN) + self._plan_wait.overdue_nodes())
            if self._state.binder_leads and not self._guarded:
                self._guarded = True  # A move within a group has nothing left to wait for.
                await self._enqueue_all(list(self._moves.ledger.moves))
            await self.sync_up_node_and_cnr()

    async def sync_up_node_and_cnr(self) -> None:
        """Queue every node whose Node, NMNode, CNR and label do not agree."""
        suspects = self._moves.ledger if self._check_labels else self._state.machines.disagreeing
        self._check_labels = False
        # A queued move puts all of that right. Any other queued node may have nothing left to retry.
        moves, queue = self._moves.ledger.moves, self._queue
        await self._enqueue_all(sorted(name for name in suspects if not (name in moves and name in queue)))

    async def _enqueue_all(self, names: list[str]) -> None:
        async for name in self._state.environment.in_batches(names):
            self._enqueue(name)

    def _enqueue(self, name: str) -> None:
        """Queue a node if it needs work, and take it off the queue if not."""
        self._waitlist.discard(name)
        machine = self._state.machines.get(name)
        if machine and self._state.term and (item := self._work_on(machine)):
            self._queue.add(item)
        else:
            self._queue.discard(name)
            self._moves.needs_no_write(name)
        if machine is None:
            self._queue.forget(name)

    def _work_on(self, machine: Machine) -> NodeToBeProcessed | None:
        state, node, record = self._state, machine.primary, self._moves[machine.name]
        if node.owner is None:
            reason: EnqueueReason | None = EnqueueReason.NO_SCHEDULER_NAME
        else:
            reason = record.move.reason if record.move else self._moves.must_leave(node.name)
        leftovers = keys.HANDOFF in node.annotations or keys.LOAN in node.annotations
        if not reason and (leftovers or machine.disagreeing() or mislabelled(state, node, record.handoff)):
            reason = EnqueueReason.ANNOTATION_MISMATCH
        if not reason:
            return None
        had_its_turn = bool(record.handoff or record.permitted or record.denial)
        failing = record.keeps_failing(Failure.ERROR, Failure.REJECTED)
        return NodeToBeProcessed(node.name, reason, had_its_turn, failing)
