"""The controller.

    watches ──► SchedulerMaintainer ──► NodeQueue ──► decide ──► conditional write
                who is alive,           name + reason            Node, then NMNode, CNR
                who owns what                ▲
                      └───── Rebalancer ─────┘

Every replica watches and keeps its ledger up to date. Only the leader plans and writes.
"""

import asyncio
from datetime import timedelta
from functools import partial

from maintainer import EnqueueReason, Move, SchedulerMaintainer, SchedulerState, Transition
from shuffler.contention import Contention
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.election import Election
from shuffler.kube.errors import KubeError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import BY_KIND
from shuffler.logs import Log
from shuffler.machines import Machine, Machines
from shuffler.node_queue import NodeQueue, NodeToBeProcessed
from shuffler.objects import Kind, Node
from shuffler.owner_writer import OutdatedError, OwnerWriter
from shuffler.planning.planner import must_leave
from shuffler.rebalancer import Rebalancer
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.summary import Summary, summarize
from shuffler.roster import Roster
from shuffler.settings import Settings
from shuffler.timing import NEVER, Wakeup, WallClock, in_batches, now, wall_clock

log = Log(__name__)

_REFUSALS_BEFORE_REPLANNING = 3
_CONFLICTS_BEFORE_BACKOFF = 5  # A node whose status changes often needs a few quick tries.


class NodeShuffler:
    def __init__(
        self,
        client: Client,
        settings: Settings | None = None,
        *,
        metrics: Metrics | None = None,
        clock: WallClock = wall_clock,
    ) -> None:
        self.settings = settings = settings or Settings()
        self.metrics = metrics = metrics or Metrics()
        self.maintainer = SchedulerMaintainer(
            settings.scheduler_timeout, require_heartbeat=settings.require_heartbeat
        )
        self.queue = NodeQueue(settings.max_moves_per_second, metrics.queue)
        self._clock = clock
        self._ledger = self.maintainer.ledger
        self._machines = Machines()
        self._contention = Contention()
        self._wakeup = Wakeup()
        self._parked: set[str] = set()  # Taken from the queue when nothing could be decided.
        self._term = 0  # The election's term that our plans belong to, or 0 on a standby.
        self._started = False  # Every kind has been listed once.
        self._roster = Roster(
            client, self.maintainer, settings, clock, self._schedulers_changed, self._health_changed
        )
        self._rebalancer = Rebalancer(
            self.maintainer, self._roster.schedulers, settings, metrics, self._enqueue
        )
        self._writer = OwnerWriter(client, self._machines, metrics, clock, self._may_write, self._account)
        self._election = (
            Election(client, settings, self._wakeup.set, clock)
            if settings.leader_elect and not settings.dry_run
            else None
        )
        self._reflectors = [
            Reflector(
                client,
                BY_KIND[kind],
                Handlers(*handlers, self._health_changed, partial(self._machines.expect_list, kind)),
                settings.watch_timeout,
            )
            for kind, handlers in {
                Kind.NODE: (self.add_node, self.update_node, self.delete_node),
                Kind.NM_NODE: (self.add_nm_node, self.update_nm_node, self.delete_nm_node),
                Kind.CNR: (self._add_cnr, self._update_cnr, self._delete_cnr),
            }.items()
        ]
        metrics.follow(self.summary, lambda: self.leading and not settings.dry_run)

    async def run(self) -> None:
        """Run until cancelled. If any task fails, all stop. The Lease is released last."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for part in filter(None, (self._roster, *self._reflectors, self._election)):
                    tasks.create_task(part.run())
                for _ in range(self.settings.concurrency):
                    tasks.create_task(self._work())
                tasks.create_task(self._lead())
        finally:
            if self._election:
                await self._election.release()

    @property
    def problem(self) -> str | None:
        """Why the cache cannot be trusted, or None when this replica is ready."""
        return self._roster.problem or next((r.problem for r in self._reflectors if r.problem), None)

    @property
    def leading(self) -> bool:
        return self._election is None or self._election.leading

    def summary(self) -> Summary | None:
        """The partitions, if this replica leads and knows them."""
        if not (self._term and self.leading):
            return None
        pending = len(self._ledger.moves) + self._rebalancer.deferred
        return summarize(
            self.maintainer.states,
            self._roster.schedulers,
            self._ledger.sizes,
            self._rebalancer.targets,
            pending,
        )

    # Events

    def add_node(self, node: Node) -> None:
        self._observe(Kind.NODE, node)

    def update_node(self, old: Node, new: Node) -> None:
        self._observe(Kind.NODE, new)

    def delete_node(self, node: Node) -> None:
        self._forget(Kind.NODE, node)

    def add_nm_node(self, nm_node: Node) -> None:
        self._observe(Kind.NM_NODE, nm_node)

    def update_nm_node(self, old: Node, new: Node) -> None:
        self._observe(Kind.NM_NODE, new)

    def delete_nm_node(self, nm_node: Node) -> None:
        self._forget(Kind.NM_NODE, nm_node)

    def _add_cnr(self, cnr: Node) -> None:
        self._observe(Kind.CNR, cnr)

    def _update_cnr(self, old: Node, new: Node) -> None:
        self._observe(Kind.CNR, new)

    def _delete_cnr(self, cnr: Node) -> None:
        self._forget(Kind.CNR, cnr)

    def _observe(self, kind: Kind, node: Node) -> None:
        old = self._machines.cached(kind, node.name)
        if self._machines.observe(kind, node):
            if self._term and old and old.owner not in (None, node.owner):
                self._notice_overwrite(node)
            self._account(node.name)
            self._enqueue(node.name)

    def _notice_overwrite(self, node: Node) -> None:
        foreign = node.name in self._ledger and node.owner != self._ledger.destination(node.name)
        if foreign and (delay := self._contention.overwritten(node.name)):
            log.recurring(
                "Something else keeps rewriting owners; backing off", node=node.name, owner=node.owner
            )
            self.queue.postpone(node.name, delay)

    def _forget(self, kind: Kind, node: Node) -> None:
        self._machines.forget(kind, node)
        self._account(node.name)
        self._enqueue(node.name)

    def _account(self, name: str) -> None:
        """Bring the ledger into line with the cache."""
        expected = (self._ledger.destination(name),) if name in self._ledger else ()
        if machine := self._machines.get(name):
            self.maintainer.set_owner(name, machine.owner(self._roster.schedulers), now())
        else:
            self.maintainer.delete_node(name, now())
            self.queue.forget(name)
            self._parked.discard(name)
        if name not in self._ledger.moves:
            self._rebalancer.forget(name)
        if expected != ((self._ledger.destination(name),) if machine else ()):
            self._rebalancer.nodes_changed()
            self._wakeup.set()
        self._roster.publish()
        self._rebalancer.check_converged()

    def _schedulers_changed(self, transitions: list[Transition]) -> None:
        for transition in transitions:
            log.info("Scheduler changed state", scheduler=transition.scheduler, cause=transition.cause)
        if not transitions:  # An owner that a Node would inherit from its NMNode may have come or gone.
            for name in list(self._machines.disagreeing):
                self._account(name)
        went_quiet = transitions and all(t.after is SchedulerState.UNKNOWN for t in transitions)
        self._rebalancer.disturb(settle=self._started and not went_quiet)
        self._wakeup.set()

    def _health_changed(self) -> None:
        self._rebalancer.disturb(settle=self._started)  # Let the watch deliver what it has missed.
        self._wakeup.set()

    # Planning

    async def _lead(self) -> None:
        while True:
            self._follow_election()
            due = self._rebalancer.due if self._may_write() and not self._roster.reading_leases else NEVER
            if now() >= due:
                await self.rebalance_scheduler_nodes()
                await self.sync_up_node_and_cnr()
            await self._wakeup.wait(due)

    def _follow_election(self) -> None:
        if not self._started and self.problem is None and not self._roster.reading_leases:
            self._start()
        term = (self._election.term if self._election else 1) if self._started and self.leading else 0
        if term == self._term:
            return
        if self._term:
            log.warning("No longer the leader")
            self._roster.restart_timeouts()
        if term:
            log.info("Leading", nodes=len(self._ledger), dry_run=self.settings.dry_run)
        self._term = term
        self._rebalancer.start_term()

    def _start(self) -> None:
        """Schedulers that were there before us need no settling. Creation times are in whole seconds."""
        self._started = True
        recently = self._clock() - timedelta(seconds=self.settings.settle + 1)
        schedulers = self._roster.schedulers.values()
        self._rebalancer.disturb(settle=any(s.created and s.created > recently for s in schedulers))

    async def rebalance_scheduler_nodes(self) -> None:
        """Plan now, and queue the moves. Does nothing on a standby, or while the cache is not current."""
        if not self._may_write():
            return
        await self._rebalancer.rebalance()
        parked, self._parked = self._parked, set()
        async for name in in_batches(sorted(parked)):
            self._enqueue(name)
        if self._ledger and SchedulerState.ACTIVE not in self.maintainer.states.values():
            log.warning("No scheduler is Active, so owners stay as they are")

    async def sync_up_node_and_cnr(self) -> None:
        """Queue every machine whose Node, NMNode and CNR do not agree."""
        async for name in in_batches(sorted(self._machines.disagreeing)):
            self._enqueue(name)

    # Work

    def _may_write(self) -> bool:
        in_term = self._term and (self._election is None or self._election.term == self._term)
        return bool(in_term) and self.leading and self.problem is None

    def _enqueue(self, name: str) -> None:
        if self._term and (machine := self._machines.get(name)) and (reason := self._needs(machine)):
            self.queue.add(NodeToBeProcessed(name, reason))
        else:
            self.queue.discard(name)

    def _needs(self, machine: Machine) -> EnqueueReason | None:
        if move := self._ledger.moves.get(machine.name):
            return move.reason if machine.primary.owner else EnqueueReason.NO_SCHEDULER_NAME
        if reason := must_leave(self._ledger.owner(machine.name), self.maintainer.states):
            return reason
        if machine.primary.owner is None:
            return EnqueueReason.NO_SCHEDULER_NAME
        return EnqueueReason.ANNOTATION_MISMATCH if machine.disagreeing() else None

    async def _work(self) -> None:
        while True:
            item = await self.queue.get()
            try:
                await self._process(item)
                self.queue.succeeded(item.name)
            except OutdatedError:
                self._rebalancer.writing.discard(item.name)
                self.queue.retry(item, free_tries=_CONFLICTS_BEFORE_BACKOFF)
            except KubeError as error:
                log.recurring("Cannot write; retrying with backoff", node=item.name, problem=str(error))
                failures = self.queue.retry(item)
                if not error.may_have_landed:
                    self._rebalancer.writing.discard(item.name)
                    if failures >= _REFUSALS_BEFORE_REPLANNING and not busy_delay(error):
                        self._rebalancer.refused(item.name)
                        self._wakeup.set()
                await asyncio.sleep(busy_delay(error) or 0)  # A busy server gets a rest from this worker.
            finally:
                self.queue.done(item.name)

    async def _process(self, item: NodeToBeProcessed) -> None:
        """Decide from the present state, not from the one that the node was queued in."""
        machine = self._machines.get(item.name)
        if machine is None:
            return
        if not (self._may_write() and self._rebalancer.placing):
            self._parked.add(item.name)
            return
        move = self._decide(machine)
        if move and move.reason.disruptive and not item.reason.disruptive:
            self._enqueue(item.name)  # It must wait its turn under the rate limit.
        elif self.settings.dry_run:
            if move or machine.disagreeing():
                log.info(
                    "Would write", node=item.name, to=self._ledger.destination(item.name), reason=item.reason
                )
        elif move:
            self._rebalancer.writing.add(item.name)
            await self._writer.move(machine, move)
        elif machine.primary.owner and machine.disagreeing():
            await self._writer.repair(machine)

    def _decide(self, machine: Machine) -> Move | None:
        if machine.name not in self._ledger.moves:
            self._rebalancer.place(machine.name)
        move, owner = self._ledger.moves.get(machine.name), self._ledger.owner(machine.name)
        if machine.primary.owner is not None:
            return move
        if move:
            return Move(move.target, EnqueueReason.NO_SCHEDULER_NAME, move.cause)
        if owner and not must_leave(owner, self.maintainer.states):
            return Move(owner, EnqueueReason.NO_SCHEDULER_NAME, f"its NMNode belongs to {owner}")
        return None
