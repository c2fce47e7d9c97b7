"""The controller.

    watches ──► SchedulerMaintainer ──► NodeQueue ──► decide ──► conditional write
                who is alive,           name + reason            Node, then NMNode, CNR
                who owns what                ▲
                      └───── Rebalancer ─────┘

Every replica watches and keeps its ledger up to date. Only the leader plans and writes.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

from maintainer import Group, Move, SchedulerMaintainer, SchedulerState, Transition
from shuffler import keys
from shuffler.classifier import Classifier
from shuffler.contention import Contention
from shuffler.handoff.driver import Driver
from shuffler.handoff.record import Handoff
from shuffler.handoff.tracker import Tracker
from shuffler.kube.client import Client
from shuffler.kube.election import Election
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import BY_KIND, BY_KIND_WITH_STATUS
from shuffler.logs import Log
from shuffler.machines import Machines
from shuffler.node_queue import NodeQueue
from shuffler.objects import Kind, Node, Pause, Scheduler
from shuffler.owner_writer import OwnerWriter
from shuffler.plugins.framework import Contenders, Decision
from shuffler.plugins.registry import Registry
from shuffler.policy.source import Policy, PolicySource
from shuffler.rebalancer import Rebalancer
from shuffler.reporting.events import Events
from shuffler.reporting.history import History
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.partitions import PartitionPublisher
from shuffler.reporting.progress import Progress
from shuffler.reporting.summary import Summary, summarize
from shuffler.roster import Roster
from shuffler.settings import Settings
from shuffler.supervision import supervised
from shuffler.timing import NEVER, WallClock, in_batches, now, wall_clock
from shuffler.worker import Worker

log = Log(__name__)

_RESUMED = "an earlier leader left a rebalance unfinished"


class NodeShuffler:
    def __init__(
        self,
        client: Client,
        settings: Settings | None = None,
        *,
        registry: Registry | None = None,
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
        self._policy = PolicySource(settings, registry, metrics)
        self._ledger = self.maintainer.ledger
        self.machines = Machines()
        self.history = History()
        self._contention = Contention()
        self._term = 0  # The election's term that our plans belong to, or 0 on a standby.
        self._pause: Pause | None = None  # The pause that our plans allow for.
        self._synced_labels: set[str] | None = None  # Who had `labelNodes` when all nodes were last checked.
        self._started = False  # Every kind has been listed once.
        self._roster = Roster(
            client, self.maintainer, settings, clock, self._schedulers_changed, self._health_changed
        )
        schedulers = self._roster.schedulers
        self._events = Events(client, schedulers, clock)
        self._progress = Progress(metrics, None if settings.dry_run else self._events, schedulers)
        self._publisher = PartitionPublisher(client, settings, clock, self._summary_to_publish)
        self._rebalancer = Rebalancer(self.maintainer, schedulers, settings, self._progress, self._enqueue)
        self._moves = self._rebalancer.moves
        self._classifier = Classifier(
            self.machines, self._ledger, self._classified, self._rebalancer.wakeup.set
        )
        self.election = Election(client, settings, self._rebalancer.wakeup.set, clock)
        self._writer = OwnerWriter(
            client, self.machines, metrics, clock, self._may_write, self._account, self._moved
        )
        self._tracker = Tracker(client, self._ledger, schedulers, settings, self._enqueue)
        self._driver = Driver(self._tracker, self._writer, schedulers, self.maintainer.states, metrics)
        self._worker = Worker(
            self.queue,
            self.machines,
            self._ledger,
            self._moves,
            schedulers,
            lambda: self._policy.current.framework,
            self._writer,
            self._driver,
            self._tracker.handoffs,
            lambda: self._may_write() and self._rebalancer.placing,
            dry_run=settings.dry_run,
        )
        self._reflectors = {
            kind: Reflector(
                client,
                BY_KIND[kind],
                Handlers(*handlers, self._health_changed, partial(self.machines.expect_list, kind)),
                settings.watch_timeout,
            )
            for kind, handlers in {
                Kind.NODE: (self.add_node, self.update_node, self.delete_node),
                Kind.NM_NODE: (self.add_nm_node, self.update_nm_node, self.delete_nm_node),
                Kind.CNR: (self._add_cnr, self._update_cnr, self._delete_cnr),
            }.items()
        }
        self._apply_policy()
        metrics.follow(self.summary, lambda: self.leading and not settings.dry_run)

    async def run(self) -> None:
        """Run until cancelled. If any task fails, all stop. The Lease is released last."""
        parts: list[Callable[[], Awaitable[None]]] = [
            self.election.run,
            self._roster.run,
            *(reflector.run for reflector in self._reflectors.values()),
            partial(self._policy.run, self._policy_changed),
            self._classifier.run,
            self._lead,
            self._worker.binding.run,
            self._tracker.run,
            *[self._worker.run] * self.settings.concurrency,
            *([] if self.settings.dry_run else [self._events.run, self._publisher.run]),
        ]
        try:
            async with asyncio.TaskGroup() as tasks:
                for part in parts:
                    tasks.create_task(supervised(part))
        finally:
            await self.election.release()
            await self._policy.close()

    @property
    def problem(self) -> str | None:
        """Why the cache cannot be trusted, or None when this replica is ready."""
        return self._roster.problem or next((r.problem for r in self._reflectors.values() if r.problem), None)

    @property
    def leading(self) -> bool:
        return self.election.leading

    @property
    def schedulers(self) -> Mapping[str, Scheduler]:
        return self._roster.schedulers

    @property
    def policy(self) -> Policy:
        return self._policy.current

    def decision(self, name: str) -> Decision | None:
        return self._classifier.decision(name)

    def summary(self) -> Summary | None:
        """The partitions, if this replica leads and knows them."""
        if not self._in_charge():
            return None
        maintainer, rebalancer = self.maintainer, self._rebalancer
        summary = summarize(
            maintainer.states,
            self._roster.schedulers,
            self._ledger.sizes,
            rebalancer.targets,
            len(self._ledger.moves) + rebalancer.deferred,
            maintainer.describe,
        )
        return replace(
            summary,
            balanced=rebalancer.balanced,
            unplaceable=rebalancer.unplaceable,
            paused=self._pause is not None,
            causes=self._progress.causes,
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
        old = self.machines.cached(kind, node.name)
        if self.machines.observe(kind, node):
            if self._term and old and node.name in self._ledger:
                self._notice_overwrite(old, node)
            self._account(node.name)
            self._enqueue(node.name)

    def _notice_overwrite(self, old: Node, node: Node) -> None:
        if old.owner != node.owner:
            foreign = old.owner is not None and node.owner != self._ledger.destination(node.name)
        else:
            relabelled = old.labels.get(keys.LABEL) != node.labels.get(keys.LABEL)
            handing_off = keys.HANDOFF in old.annotations or keys.HANDOFF in node.annotations
            foreign = (
                relabelled and not handing_off and node.labels.get(keys.LABEL) != self._driver.label(node)
            )
        if foreign and (delay := self._contention.overwritten(node.name)):
            log.recurring(
                "Something else keeps rewriting owners; backing off", node=node.name, owner=node.owner
            )
            self.queue.postpone(node.name, delay)

    def _forget(self, kind: Kind, node: Node) -> None:
        self.machines.forget(kind, node)
        self._account(node.name)
        self._enqueue(node.name)

    def _account(self, name: str) -> None:
        """Bring the ledger into line with the cache."""
        expected = (self._ledger.destination(name),) if name in self._ledger else ()
        if machine := self.machines.get(name):
            self.maintainer.set_owner(name, machine.owner(self._roster.schedulers), now())
        else:
            self.maintainer.delete_node(name, now())
            self.queue.forget(name)
        self._worker.binding.update(name)
        if name not in self._ledger.moves and self._moves.landed(name):
            self._rebalancer.nodes_changed()
        self._classifier.node_changed(name)
        self._tracker.observe(name, Handoff.of(machine.primary) if machine else None)
        if expected != ((self._ledger.destination(name),) if machine else ()):
            self._rebalancer.nodes_changed()
        self._roster.publish()
        self._rebalancer.check_converged()
        self._publisher.refresh()

    def _schedulers_changed(self, transitions: list[Transition]) -> None:
        for transition in transitions if self._started else ():  # Until then, half a picture would mislead.
            log.info("Scheduler changed state", scheduler=transition.scheduler, cause=transition.cause)
            if self._term and self.leading:
                self._events.state_changed(transition)
        if not transitions:  # An owner that a Node would inherit from its NMNode may have come or gone.
            for name in list(self.machines.disagreeing):
                self._account(name)
        went_quiet = transitions and all(t.after is SchedulerState.UNKNOWN for t in transitions)
        self._rebalancer.disturb(settle=self._started and not went_quiet)
        self._reclassify()
        self._publisher.refresh()

    def _health_changed(self) -> None:
        self._rebalancer.disturb(settle=self._started)  # Let the watch deliver what it has missed.

    def _moved(self, before: Node, move: Move) -> None:
        self.history.add(self._clock(), before.name, before.owner, move, self.decision(before.name))

    def _classified(self, name: str, group: Group, scores: Mapping[str, int]) -> None:
        if self._moves.classify(name, group, scores):
            self._rebalancer.nodes_changed()

    def _policy_changed(self) -> None:
        self._apply_policy()
        self._rebalancer.disturb(settle=False, exact="the policy changed")
        self._reclassify()

    def _apply_policy(self) -> None:
        policy = self._policy.current
        self._rebalancer.tolerance = policy.tolerance
        self._writer.resources = BY_KIND_WITH_STATUS if policy.needs_status else BY_KIND
        for kind, reflector in self._reflectors.items():
            reflector.switch(self._writer.resources[kind])
        self._roster.set_defaults(policy.schedulers)

    def _reclassify(self) -> None:
        if self._term:
            contenders = Contenders.of(self._roster.schedulers, self.maintainer.states)
            self._classifier.follow(self._policy.current.framework, contenders)
        else:
            self._classifier.stop()

    # Planning

    async def _lead(self) -> None:
        while True:
            self._follow_election()
            self._follow_pause()
            due = self._rebalancer.due if self._can_plan() else NEVER
            if now() >= due:
                await self.rebalance_scheduler_nodes()
                await self.sync_up_node_and_cnr()
            await self._rebalancer.wakeup.wait(due)

    def _follow_election(self) -> None:
        if not self._started and self.problem is None and not self._roster.reading_leases:
            self._start()
        term = self.election.term if self._started and self.leading else 0
        if term == self._term:
            return
        if self._term:
            log.warning("No longer the leader")
            self._roster.restart_timeouts()
        if term:
            log.info("Leading", nodes=len(self._ledger), dry_run=self.settings.dry_run)
        self._term = term
        self._rebalancer.start_term()
        self._synced_labels = None
        self._tracker.restart()
        for name, tracked in self._tracker.handoffs.items() if term else ():
            self._moves.resume(name, tracked.handoff.target, _RESUMED)
            self._rebalancer.disturb(settle=False, exact=_RESUMED)
        self._reclassify()

    def _follow_pause(self) -> None:
        if (pause := self.election.pause) is not self._pause:
            log.info(pause.meaning if pause else "Resumed")
            self._pause = self._moves.pause = pause
            self.metrics.paused.set(pause is not None)
            self._rebalancer.disturb(settle=False)

    def _start(self) -> None:
        """Schedulers that were there before us need no settling. Creation times are in whole seconds."""
        self._started = True
        recently = self._clock() - timedelta(seconds=self.settings.settle + 1)
        schedulers = self._roster.schedulers.values()
        self._rebalancer.disturb(settle=any(s.created and s.created > recently for s in schedulers))

    async def rebalance_scheduler_nodes(self) -> None:
        """Plan now, and queue the moves. Does nothing on a standby, or while the cache is not current."""
        if not self._can_plan():
            return
        await self._rebalancer.rebalance()
        await self._worker.unpark()
        self._publisher.refresh()

    async def sync_up_node_and_cnr(self) -> None:
        """Queue every machine whose Node, NMNode, CNR and label do not agree."""
        labels = {name for name, s in self._roster.schedulers.items() if s.spec.label_nodes and not s.invalid}
        suspects = self.machines.disagreeing if labels == self._synced_labels else self._ledger
        self._synced_labels = labels
        async for name in in_batches(sorted(suspects)):
            self._enqueue(name)

    def _in_charge(self) -> bool:
        """This replica leads, in the term that its plans belong to, and its cache is current."""
        return self._term == self.election.term and self.leading and self.problem is None

    def _can_plan(self) -> bool:
        return self._in_charge() and self._classifier.ready and not self._roster.reading_leases

    def _may_write(self) -> bool:
        """A pause counts from the moment that it is read, not from the plan that follows."""
        return self._in_charge() and self.election.pause is self._pause

    def _enqueue(self, name: str) -> None:
        if self._term:
            self._worker.enqueue(name)
        else:
            self._worker.binding.update(name)  # A deposed leader still owes its plugins an `unreserve`.

    def _summary_to_publish(self) -> Summary | None:
        return self.summary() if self._rebalancer.targets is not None else None
