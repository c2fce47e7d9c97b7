"""The one state. Watches and replies update it, it emits changes, and controllers read it."""

import math
from collections.abc import Mapping

from maintainer import EnqueueReason, SchedulerMaintainer
from shuffler.api import keys
from shuffler.api.handoff import Handoff
from shuffler.api.leader_status import RefusedReload
from shuffler.api.objects import Lease, LeaseReference, Node, Pause, Scheduler
from shuffler.api.pause_note import PauseNote
from shuffler.cache.changes import (
    BinderChanged,
    LeaseChanged,
    NodeChanged,
    NodeUpdated,
    PauseChanged,
    PolicyChanged,
    PolicyRead,
    SchedulersChanged,
    Synced,
    TermChanged,
    WatchChanged,
)
from shuffler.cache.machines import Machines
from shuffler.cache.pods import Pods
from shuffler.cache.renewals import Renewal
from shuffler.partitions.moves import MovePhase, Moves
from shuffler.partitions.planning.rules import must_leave, resumed
from shuffler.partitions.status import Eligibility, RebalanceStatus
from shuffler.policy.source import Policy
from shuffler.runtime.broadcaster import Broadcaster
from shuffler.runtime.environment import Environment
from shuffler.runtime.timing import WallClock, now
from shuffler.settings import Settings

UNFINISHED = "an earlier leader left a rebalance unfinished"
LOANS_ENDED = "an earlier version left nodes on loan"


class ClusterState:
    """It does no I/O. Every replica keeps one, and only the leader's has moves."""

    def __init__(
        self, settings: Settings, policy: Policy, clock: WallClock, environment: Environment
    ) -> None:
        self.settings = settings
        self.clock = clock
        self.environment = environment
        self.changes = Broadcaster()

        # Written by the watches.
        self.policy = policy
        self.refused_reload: RefusedReload | None = None  # Until the file is good again.
        self.machines = Machines()
        self.schedulers: dict[str, Scheduler] = {}  # Each with its spec filled in from the policy.
        self.leases_read: set[LeaseReference] = set()  # A first read has ended, well or badly.
        self.renewals: dict[str, Renewal] = {}  # By scheduler, of those whose Lease exists.
        self.maintainer = SchedulerMaintainer(
            settings.scheduler_timeout, require_heartbeat=settings.require_heartbeat
        )
        self.ledger, self.states = self.maintainer.ledger, self.maintainer.states
        self.lent: set[str] = set()  # With a loan of 0.1. They count for their owners, so a plan is due.
        self.binder_leads = False  # Its Lease is held, and being renewed. Always false without a group.
        self.pods = Pods()
        self.problem: str | None = None  # Why the cache cannot be trusted.
        self.synced = False  # Every kind has been listed once.
        self._problems: dict[str, str | None] = {}

        # Written by the controllers.
        self.term = 0  # 0 on a standby, and until the cache is synced.
        self.leading_until = -math.inf
        self.identity = ""  # This replica's, as the holder of the leader Lease.
        self.lease: Lease | None = None  # The leader Lease, unless it is unread or the watch has seen it go.
        self.pause: Pause | None = None
        self.eligibility = Eligibility()
        self.scores: dict[str, Mapping[str, int]] = {}  # By node, then by scheduler.
        self.rebalance = RebalanceStatus()
        self.moves = Moves(self.ledger, self.changes)

    @property
    def may_act(self) -> bool:
        """Every plan and every write asks first. This turns false on time even if the process was frozen."""
        return bool(self.term) and now() < self.leading_until and self.problem is None

    @property
    def pause_note(self) -> PauseNote | None:
        return PauseNote.of(self.lease)

    @property
    def reading_leases(self) -> bool:
        """A scheduler's Lease has yet to be read for the first time, so its state says nothing."""
        return any(s.spec.lease and s.spec.lease not in self.leases_read for s in self.schedulers.values())

    @property
    def waiting_for_plugins(self) -> bool:
        """The last exact plan had to leave nodes out, and cannot be made again yet."""
        return bool(
            self.rebalance.partial_cause and (self.eligibility.frozen or self.eligibility.catching_up)
        )

    def must_leave(self, name: str) -> EnqueueReason | None:
        return must_leave(self.ledger.node_class(name), self.ledger.owner(name), self.states)

    def observe_node(self, node: Node) -> None:
        """From a watch or a list. A new version and nothing else, as after a status update, is no change."""
        old = self.machines.cached(node)
        if self.machines.observe(node):
            if old and node.name in self.ledger:
                move = self.ledger.moves.get(node.name)
                self.changes.emit(
                    NodeUpdated(old, node, move.target if move else self.ledger.owner(node.name))
                )
            self._node_changed(node.name)

    def observe_reply(self, cached: Node, stored: Node | None) -> None:
        """What a write or a read of `cached` has shown to be stored."""
        if stored is None or stored.uid != cached.uid:
            self.machines.forget(cached)
        elif not self.machines.overlay(stored):
            return
        self._node_changed(cached.name)

    def forget_node(self, node: Node) -> None:
        self.machines.forget(node)
        self._node_changed(node.name)

    def _node_changed(self, name: str) -> None:
        ledger, machine = self.ledger, self.machines.get(name)
        expected = (ledger.destination(name),) if name in ledger else ()
        if machine:
            self.maintainer.set_owner(name, machine.owner(self.schedulers), now())
        else:
            self.maintainer.delete_node(name, now())
            self.scores.pop(name, None)
        self.lent.discard(name)
        if machine and keys.LOAN in machine.primary.annotations:
            self.lent.add(name)
        refused = self.moves.observe(name, Handoff.of(machine.primary) if machine else None)
        surprising = expected != ((ledger.destination(name),) if machine else ())
        self.changes.emit(NodeChanged(name, off_plan=refused or surprising))
        self.emit_transitions()

    def emit_transitions(self) -> None:
        """Call after telling the maintainer anything."""
        if transitions := self.maintainer.take_transitions():
            self.changes.emit(SchedulersChanged(transitions))

    def schedulers_changed(self) -> None:
        """A Scheduler has come, gone or been edited, or its Lease can be read, or no longer."""
        self.emit_transitions()
        for name in sorted(self.machines.disagreeing):  # A Node inherits only an owner that is a Scheduler.
            self._node_changed(name)
        self.changes.emit(SchedulersChanged([]))
        self._check_synced()

    def set_problem(self, watch: str, problem: str | None) -> None:
        self._problems[watch] = problem
        self.problem = next(filter(None, self._problems.values()), None)
        self.changes.emit(WatchChanged())
        self._check_synced()

    def _check_synced(self) -> None:
        if not self.synced and self.problem is None and not self.reading_leases:
            self.synced = True
            self.changes.emit(Synced())

    def set_policy(self, policy: Policy) -> None:
        self.policy = policy
        self.changes.emit(PolicyChanged())

    def set_refused_reload(self, refused: RefusedReload | None) -> None:
        self.refused_reload = refused
        self.changes.emit(PolicyRead())

    def set_binder_leads(self, leads: bool) -> None:
        if leads != self.binder_leads:
            self.binder_leads = leads
            self.changes.emit(BinderChanged())

    def set_lease(self, lease: Lease | None) -> None:
        before, self.lease = self.lease, lease
        if (before and before.annotations) != (lease and lease.annotations):
            self.changes.emit(LeaseChanged())

    def set_term(self, term: int) -> None:
        """A new leader takes over the handoffs that the nodes show. Its first plan may call them off."""
        was_leading, self.term = bool(self.term), term
        for name, handoff in self.moves.restart().items():
            if term:
                self.moves.set(name, resumed(handoff, self.must_leave(name), UNFINISHED))
                self.moves.update(name, phase=MovePhase.WRITING)
        self.changes.emit(TermChanged(was_leading))

    def set_pause(self, pause: Pause | None) -> None:
        self.pause = pause
        self.changes.emit(PauseChanged())
