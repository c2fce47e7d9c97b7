"""The controller.

    watches      Nodes, NMNodes and CNRs into `Machines`; Schedulers and Leases into `Roster`
    maintainer   who is alive, and the ledger of who owns what
    Classifier   asks the plugins for each node's pool and possible owners
    Rebalancer   decides when to plan, and enters the moves in the ledger
    NodeQueue    names with reasons, the urgent ones first
    Worker       takes one node through reserve, permit and its handoff, to a conditional write

Every replica watches and keeps its ledger up to date. Only the leader plans and writes.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from maintainer import Group, Move, SchedulerMaintainer, SchedulerState, Transition
from shuffler.api.handoff import Handoff
from shuffler.api.objects import Kind, Node
from shuffler.cluster.machines import Machines
from shuffler.cluster.scheduler_watch import Roster
from shuffler.controllers.eligibility import Classifier
from shuffler.controllers.leadership import Mandate
from shuffler.controllers.node.handoff.budget import Tracker
from shuffler.controllers.node.handoff.driver import Driver
from shuffler.controllers.node.overwrites import Contention
from shuffler.controllers.node.queue import NodeQueue
from shuffler.controllers.node.reconciler import Worker
from shuffler.controllers.node.writer import OwnerWriter
from shuffler.controllers.rebalance.controller import Rebalancer
from shuffler.kube.client import Client
from shuffler.kube.election import Election
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import BY_KIND
from shuffler.plugins.framework import Contenders
from shuffler.plugins.registry import Registry
from shuffler.policy.source import Policy, PolicySource
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.reporter import Reporter
from shuffler.reporting.summary import Summary
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import NEVER, WallClock, in_batches, now, wall_clock
from shuffler.settings import Settings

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
        self.machines = machines = Machines()
        self.queue = queue = NodeQueue(settings.max_moves_per_second, metrics.queue)
        self._clock = clock
        self._ledger = ledger = self.maintainer.ledger
        self._policy = PolicySource(settings, registry, metrics)
        self._labelling: dict[str, bool] = {}  # `labelNodes`, of each scheduler whose spec is known.
        self._check_labels = True  # Any node's label may be wrong, without an event to say so.

        self._roster = Roster(
            client, self.maintainer, settings, clock, self._schedulers_changed, self._health_changed
        )
        self.schedulers = schedulers = self._roster.schedulers
        self.election = Election(client, settings, self._wake, clock)
        self._mandate = mandate = Mandate(self.election, lambda: self.problem)
        self.classifier = Classifier(machines, ledger, self._classified, self._wake, self._plugins_recovered)
        self.reporter = Reporter(
            client,
            settings,
            metrics,
            clock,
            self.maintainer,
            schedulers,
            mandate,
            lambda: self._rebalancer.balanced,
            lambda: self._rebalancer.waiting_for_plugins,
        )
        self._rebalancer: Rebalancer = Rebalancer(
            self.maintainer, schedulers, settings, self.reporter.progress, self.classifier, self._enqueue
        )
        self._moves = self._rebalancer.moves
        self._writer = OwnerWriter(
            client, machines, metrics, clock, mandate.may_write, self._account, self._moved
        )
        self._tracker = Tracker(client, ledger, schedulers, settings, self._enqueue)
        driver = Driver(self._tracker, self._writer, schedulers, self.maintainer.states, metrics)
        self._contention = Contention(ledger, queue, driver.label)
        self._worker = Worker(
            queue,
            machines,
            ledger,
            self._moves,
            schedulers,
            lambda: self.policy.framework,
            self._writer,
            driver,
            lambda: mandate.may_write() and self._rebalancer.placing,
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
                Kind.CNR: (self._observe, lambda _, new: self._observe(new), self._forget),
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
            self.classifier.run,
            self._lead,
            self._worker.binding.run,
            self._tracker.run,
            *[self._worker.run] * self.settings.concurrency,
            self.reporter.run,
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
    def policy(self) -> Policy:
        return self._policy.current

    def summary(self) -> Summary | None:
        return self.reporter.summary()

    # Events

    def add_node(self, node: Node) -> None:
        self._observe(node)

    def update_node(self, old: Node, new: Node) -> None:
        self._observe(new)

    def delete_node(self, node: Node) -> None:
        self._forget(node)

    def add_nm_node(self, nm_node: Node) -> None:
        self._observe(replace(nm_node, kind=Kind.NM_NODE))

    def update_nm_node(self, old: Node, new: Node) -> None:
        self.add_nm_node(new)

    def delete_nm_node(self, nm_node: Node) -> None:
        self._forget(replace(nm_node, kind=Kind.NM_NODE))

    def _observe(self, node: Node) -> None:
        old = self.machines.cached(node)
        if self.machines.observe(node):
            if old and self._mandate.term:
                self._contention.observe(old, node)
            self._account(node.name)
            self._enqueue(node.name)

    def _forget(self, node: Node) -> None:
        self.machines.forget(node)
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
        self.classifier.node_changed(name)
        self._tracker.observe(name, Handoff.of(machine.primary) if machine else None)
        if expected != ((self._ledger.destination(name),) if machine else ()):
            self._rebalancer.nodes_changed()
        self._roster.publish()
        self._rebalancer.check_converged()
        self.reporter.refresh()

    def _schedulers_changed(self, transitions: list[Transition]) -> None:
        self.reporter.states_changed(transitions)
        if not transitions:  # An owner that a Node would inherit from its NMNode may have come or gone.
            for name in list(self.machines.disagreeing):
                self._account(name)
        labelling = {name: bool(s.spec.label_nodes) for name, s in self.schedulers.items() if not s.invalid}
        self._check_labels |= labelling != self._labelling
        self._labelling = labelling
        went_quiet = transitions and all(t.after is SchedulerState.UNKNOWN for t in transitions)
        self._rebalancer.disturb(settle=self._mandate.started and not went_quiet)
        self._reclassify()

    def _health_changed(self) -> None:
        self._rebalancer.disturb(settle=self._mandate.started)  # Let the watch deliver what it has missed.

    def _moved(self, before: Node, move: Move) -> None:
        decision = self.classifier.decision(before.name)
        self.reporter.history.add(self._clock(), before.name, before.owner, move, decision)

    def _classified(self, name: str, group: Group, scores: Mapping[str, int]) -> None:
        if self._moves.classify(name, group, scores):
            self._rebalancer.nodes_changed()

    def _plugins_recovered(self) -> None:
        self._rebalancer.plugins_recovered()

    def _policy_changed(self) -> None:
        self._apply_policy()
        self._rebalancer.disturb(settle=False, exact="the policy changed")
        self._reclassify()

    def _apply_policy(self) -> None:
        policy = self.policy
        self._rebalancer.tolerance = policy.tolerance
        self._writer.resources = policy.resources
        for kind, reflector in self._reflectors.items():
            reflector.switch(policy.resources[kind])
        self._roster.set_defaults(policy.schedulers)

    def _reclassify(self) -> None:
        if self._mandate.term:
            contenders = Contenders.of(self._roster.schedulers, self.maintainer.states)
            self.classifier.follow(self.policy.framework, contenders)
        else:
            self.classifier.stop()

    # Planning

    async def _lead(self) -> None:
        mandate = self._mandate
        while True:
            if not mandate.started and self.problem is None and not self._roster.reading_leases:
                self._start()
            was_leading = bool(mandate.term)
            if mandate.follow_term():
                self._start_term(was_leading=was_leading)
            if mandate.follow_pause():
                log.info(mandate.pause.meaning if mandate.pause else "Resumed")
                self._moves.pause = mandate.pause
                self.metrics.paused.set(mandate.pause is not None)
                self._rebalancer.disturb(settle=False)
            due = self._rebalancer.due if self._can_plan() else NEVER
            if now() >= due:
                await self.rebalance_scheduler_nodes()
                await self.sync_up_node_and_cnr()
            await self._rebalancer.wakeup.wait(due)

    def _start_term(self, *, was_leading: bool) -> None:
        if was_leading:
            log.warning("No longer the leader")
            self._roster.restart_timeouts()
        self._check_labels = True
        self._rebalancer.start_term()
        self._tracker.restart()
        if self._mandate.term:
            log.info("Leading", nodes=len(self._ledger), dry_run=self.settings.dry_run)
            for name, tracked in self._tracker.handoffs.items():
                self._moves.resume(name, tracked.handoff.target, _RESUMED)
                self._rebalancer.disturb(settle=False, exact=_RESUMED)
        self._reclassify()

    def _start(self) -> None:
        """Schedulers that were there before us need no settling. Creation times are in whole seconds."""
        self._mandate.started = True
        recently = self._clock() - timedelta(seconds=self.settings.settle + 1)
        schedulers = self._roster.schedulers.values()
        self._rebalancer.disturb(settle=any(s.created and s.created > recently for s in schedulers))

    async def rebalance_scheduler_nodes(self) -> None:
        """Plan now, and queue the moves. Does nothing on a standby, or while the cache is not current."""
        if not self._can_plan():
            return
        await self._rebalancer.rebalance()
        await self._worker.unpark()
        self.reporter.refresh()

    async def sync_up_node_and_cnr(self) -> None:
        """Queue every machine whose Node, NMNode, CNR and label do not agree."""
        suspects = self._ledger if self._check_labels else self.machines.disagreeing
        self._check_labels = False
        async for name in in_batches(sorted(suspects)):
            self._enqueue(name)

    def _can_plan(self) -> bool:
        return self._mandate.may_plan() and self.classifier.ready and not self._roster.reading_leases

    def _wake(self) -> None:
        self._rebalancer.wakeup.set()

    def _enqueue(self, name: str) -> None:
        if self._mandate.term:
            self._worker.enqueue(name)
        else:
            self._worker.binding.update(name)  # A deposed leader still owes its plugins an `unreserve`.
