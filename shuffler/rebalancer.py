"""Decides when to plan, and turns plans into pending moves in the ledger.

A change to the schedulers holds all placing until things have settled, and then gets an exact plan.
Nodes that come and go are placed one by one, and get a plan only once they drift past the tolerance.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from maintainer import EnqueueReason, Move, SchedulerMaintainer, SchedulerState
from shuffler.logs import Log
from shuffler.objects import Scheduler, SchedulerSpec
from shuffler.planning import planner
from shuffler.planning.planner import Flow, Snapshot
from shuffler.reporting.metrics import Metrics
from shuffler.settings import Settings
from shuffler.timing import NEVER, QuietPeriod, Wakeup, in_batches, now

log = Log(__name__)

_RETRY = 1.0

_Membership = tuple[SchedulerSpec, bool]  # With whether it is being deleted.


class Rebalancer:
    def __init__(
        self,
        maintainer: SchedulerMaintainer,
        schedulers: Mapping[str, Scheduler],
        settings: Settings,
        metrics: Metrics,
        on_move: Callable[[str], None],
        on_plan: Callable[[str, Mapping[str, int], Mapping[str, int]], None],
    ) -> None:
        self._maintainer = maintainer
        self._ledger = maintainer.ledger
        self._schedulers = schedulers
        self._settings = settings
        self._metrics = metrics
        self._on_move = on_move  # A node's pending move was set or cancelled.
        self._on_plan = on_plan  # With the cause, and the nodes that each scheduler is to gain and to lose.
        self.wakeup = Wakeup()  # Set when `due` may have come closer.
        self.paused = False  # Only nodes without an owner are placed.
        self.causes: dict[str, str] = {}  # Of the last plan that changed each partition.
        self._carrying_out = False
        self._settling = QuietPeriod(settings.settle)
        self._delay = QuietPeriod(settings.settle + settings.rebalance_delay)
        self._node_churn = QuietPeriod(settings.settle)
        self._disturbed = True  # Pending moves may be wrong, and nothing may be placed, until the next plan.
        self._planning = False
        self._nodes_changed = False
        # Who the last exact plan was for. A value of None: it had nodes, but was Unknown and left out.
        self._members: dict[str, _Membership | None] | None = None
        self._unheard: set[str] = set()  # Found Unknown and empty when the term began. They do not join.
        self._last_difference: list[str] = []
        self._owed: str | None = None  # The cause of an exact plan that has yet to be carried out.
        self._changed_at: float | None = None
        self._moved = False
        self._retry_at = 0.0
        self._refused: set[str] = set()
        self.writing: set[str] = set()  # Moves that may have landed, and so cannot be cancelled.
        self.targets: Mapping[str, int] = {}
        self.deferred = 0  # Moves for fairness that are waiting for the delay.

    @property
    def placing(self) -> bool:
        return not self._disturbed and not self._planning

    @property
    def planned(self) -> bool:
        """There has been a plan in this term, so `targets` means something."""
        return self._members is not None and not self._planning

    @property
    def balanced(self) -> bool:
        return not (self._carrying_out or self._owed or self._difference())

    @property
    def due(self) -> float:
        """When `rebalance` next has something to do."""
        if self._disturbed:
            return self._settling.end
        return min(
            self._node_churn.end if self._nodes_changed else NEVER,
            self._fair_at if self._owed else NEVER,
        )

    @property
    def _fair_at(self) -> float:
        """When nodes may next move for fairness. Never among the few that are first back from an outage."""
        return NEVER if self.paused or self._maintainer.recovering else max(self._delay.end, self._retry_at)

    def start_term(self) -> None:
        """A new leader takes the schedulers as it finds them, and corrects only drift past the tolerance."""
        self._members, self._owed, self._changed_at = None, None, None
        for name in list(self._ledger.moves):
            self._set_move(name, None)
        self.writing.clear()
        if self._settings.rebalance_delay:
            self._delay.extend()
        self.disturb(settle=False)

    def disturb(self, *, settle: bool) -> None:
        self._disturbed = True
        self.wakeup.set()
        self._note_change()
        if settle:
            self._settling.extend()
        self._admit_unheard()
        difference = self._difference()
        if difference and difference != self._last_difference:
            self._delay.extend()
        self._last_difference = difference

    def refused(self, node: str) -> None:
        """The API server keeps refusing this node's move. For fairness, another node will do as well."""
        move = self._ledger.moves.get(node)
        if move and move.reason is EnqueueReason.TOO_MANY_NODES and node not in self._refused:
            self._refused.add(node)
            self._plan_again(move.cause)

    def forget(self, node: str) -> None:
        """The node has changed hands, or is gone."""
        self.writing.discard(node)
        self._refused.discard(node)

    def _plan_again(self, cause: str) -> None:
        self._owed, self._retry_at = self._owed or cause, max(self._retry_at, now() + _RETRY)
        self.wakeup.set()

    def nodes_changed(self) -> None:
        self._nodes_changed = True
        self._node_churn.extend()
        self.wakeup.set()

    def place(self, node: str) -> None:
        """Find an owner for one node that has none, or that cannot stay with its own."""
        states, owner = self._maintainer.states, self._ledger.owner(node)
        reason = planner.must_leave(owner, states)
        if reason and self._allowed(owner) and (target := planner.place(node, self._snapshot())):
            self._note_change()
            self._moved = True
            self._ledger.set_move(node, Move(target, reason, self._why_leaving(owner)))

    async def rebalance(self) -> None:
        self._planning = True
        try:
            await self._rebalance()
        finally:
            self._planning = False
        self.check_converged()

    def check_converged(self) -> None:
        self._carrying_out &= bool(self._ledger.moves)
        if self._changed_at is None or self._ledger.moves or self._owed or not self.placing:
            return
        if self._moved:
            self._metrics.convergence.observe(now() - self._changed_at)
        self._changed_at, self._moved = None, False

    async def _rebalance(self) -> None:
        disturbed, self._disturbed, self._nodes_changed = self._disturbed, False, False
        if self._members is None:
            self._members = self._present_members(unknown_count=True)
            states = self._maintainer.states
            self._unheard = {n for n in self._schedulers if states.get(n) is SchedulerState.UNKNOWN}
            self._unheard -= self._members.keys()
        if disturbed:
            await self._cancel_moves()
        cause = _summary(self._difference()) or self._owed
        if not (cause and now() >= self._fair_at):
            flows = planner.plan(self._snapshot(), rebalance=False).flows
            await self._adopt([flow for flow in flows if self._allowed(flow.source)], cause)
            held = [self._why_leaving(flow.source) for flow in flows if not self._allowed(flow.source)]
            cause = cause or next(iter(held), None) or self._drift()
        self._owed = cause
        if cause and now() >= self._fair_at and not self._disturbed:
            await self._cancel_moves()
            self._members, self._owed = self._present_members(unknown_count=False), None
            self._unheard.clear()
            await self._adopt(planner.plan(self._snapshot()).flows, cause)
        remaining = planner.plan(self._snapshot())
        self.targets = remaining.targets
        self.deferred = sum(flow.count for flow in remaining.flows) if self._owed else 0
        self.causes = {name: cause for name, cause in self.causes.items() if name in self._schedulers}

    def _allowed(self, source: str | None) -> bool:
        return source is None or not self.paused

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._maintainer.states, self._ledger.partitions)

    def _drift(self) -> str | None:
        snapshot = self._snapshot()
        drift = planner.drift(snapshot, self._settings.tolerance)
        # Partitions that are fair all together need not be fair among the few that are back from an outage.
        silent = {name: SchedulerState.ACTIVE for name in self._unknown_owners() if name in self._schedulers}
        if drift and silent:
            everyone = replace(snapshot, states={**snapshot.states, **silent})
            return planner.drift(everyone, self._settings.tolerance) and drift
        return drift

    async def _cancel_moves(self) -> None:
        async for name in in_batches(list(self._ledger.moves)):
            move = self._ledger.moves.get(name)
            if move and not (name in self.writing and self._still_good(name, move)):
                if move.reason is EnqueueReason.TOO_MANY_NODES:
                    self._owed = self._owed or move.cause  # An interrupted rebalance is to be finished.
                self._set_move(name, None)

    def _still_good(self, node: str, move: Move) -> bool:
        active = self._maintainer.states.get(move.target) is SchedulerState.ACTIVE
        owner = self._ledger.owner(node)
        revived = move.reason.out_of_service and not planner.must_leave(owner, self._maintainer.states)
        return active and not revived and self._allowed(owner)

    async def _adopt(self, flows: list[Flow], cause: str | None) -> None:
        if not flows:
            return
        moves = {
            flow: Move(flow.target, flow.reason, cause or self._why_leaving(flow.source)) for flow in flows
        }
        async for name, flow in in_batches(
            planner.choose_nodes(self._snapshot(), flows, self.writing | self._refused)
        ):
            if name in self.writing:
                self._plan_again(moves[flow].cause)
            elif name in self._ledger and self._ledger.destination(name) == flow.source:
                self._set_move(name, moves[flow])
        self._note_change()
        self._moved = self._carrying_out = True
        self._announce(flows, _summary(list(dict.fromkeys(move.cause for move in moves.values()))))

    def _announce(self, flows: list[Flow], cause: str) -> None:
        reasons, gains, losses = Counter[str](), Counter[str](), Counter[str]()
        for flow in flows:
            reasons[flow.reason] += flow.count
            gains[flow.target] += flow.count
            if flow.source:
                losses[flow.source] += flow.count
        log.info("Planned moves", cause=cause, moves=reasons.total(), **reasons)
        self.causes |= dict.fromkeys(gains | losses, cause)
        if not self._settings.dry_run:
            self._metrics.rebalances.inc()
            self._on_plan(cause, gains, losses)

    def _set_move(self, node: str, move: Move | None) -> None:
        self._ledger.set_move(node, move)
        self.writing.discard(node)  # If the old move lands after all, it is a change like any other.
        self._on_move(node)

    def _note_change(self) -> None:
        if self._changed_at is None:
            self._changed_at = now()

    def _why_leaving(self, owner: str | None) -> str:
        return self._maintainer.describe(owner) if owner else "no owner was set"

    def _unknown_owners(self) -> list[str]:
        states = self._maintainer.states
        return [name for name in self._ledger.sizes if name and states[name] is SchedulerState.UNKNOWN]

    def _membership(self, name: str) -> _Membership | None:
        scheduler = self._schedulers.get(name)
        return (scheduler.spec, scheduler.deleting) if scheduler else None

    def _present_members(self, *, unknown_count: bool) -> dict[str, _Membership | None]:
        members = {name: self._membership(name) if unknown_count else None for name in self._unknown_owners()}
        return members | {name: self._membership(name) for name in self._taking_part()}

    def _admit_unheard(self) -> None:
        """A first beat shows that a scheduler was there all along, so only drift gets it nodes."""
        states = self._maintainer.states
        decided = {name for name in self._unheard if states.get(name) is not SchedulerState.UNKNOWN}
        self._unheard -= decided
        if self._members is not None:
            self._members |= {name: self._membership(name) for name in self._taking_part() if name in decided}

    def _taking_part(self) -> list[str]:
        states = self._maintainer.states
        return [name for name in states if states[name] in (SchedulerState.ACTIVE, SchedulerState.DRAINING)]

    def _difference(self) -> list[str]:
        """Who has joined, left or changed since the last exact plan. A spell of Unknown is none of these."""
        if self._members is None:
            return []
        states = self._maintainer.states
        changes = {
            name: self._maintainer.describe(name)
            for name in self._members
            if states.get(name, SchedulerState.INACTIVE) is SchedulerState.INACTIVE
        }
        for name in self._taking_part():
            if name not in self._members:
                changes[name] = f"{name} joined"
            elif self._members[name] is None:
                changes[name] = f"{name} is back"
            elif self._members[name] != self._membership(name):
                draining = states[name] is SchedulerState.DRAINING
                changes[name] = self._maintainer.describe(name) if draining else f"{name} changed its spec"
        return [changes[name] for name in sorted(changes)]


def _summary(causes: list[str]) -> str:
    """Short enough to be written on every node that moves."""
    return "; ".join(causes[:2]) + (f"; and {len(causes) - 2} more" if len(causes) > 2 else "")
