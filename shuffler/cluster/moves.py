"""The pending moves in the ledger: deciding them one by one or by plan, and calling them off."""

import asyncio
from collections.abc import Callable, Mapping

from maintainer import EnqueueReason, Group, Move, SchedulerMaintainer, SchedulerState
from shuffler.api.objects import Pause, Scheduler
from shuffler.planning import choice
from shuffler.planning.planner import Flow, must_leave
from shuffler.reporting.progress import Progress
from shuffler.runtime.timing import in_batches

_MOST_INLINE_NODES = 2000  # Choosing among more, by their scores, could starve the event loop.


class Moves:
    """`on_change` is told the node whose move was set or called off.

    `on_loss` is told the cause of a move for fairness that will not be made, so that another can be planned.
    """

    def __init__(
        self,
        maintainer: SchedulerMaintainer,
        schedulers: Mapping[str, Scheduler],
        progress: Progress,
        on_change: Callable[[str], None],
        on_loss: Callable[[str], None],
    ) -> None:
        self._maintainer = maintainer
        self._ledger = maintainer.ledger
        self._states = maintainer.states
        self._schedulers = schedulers
        self._progress = progress
        self._on_change = on_change
        self._on_loss = on_loss
        self._scores: dict[str, Mapping[str, int]] = {}
        # Nodes whose move was refused, which plans pick last. With the targets tried, if it had to leave.
        self._refused: dict[str, set[str]] = {}
        # Moves in a handoff or that may have landed, which a new plan allows for. With: is it only offered?
        self._under_way: dict[str, bool] = {}
        self.pause: Pause | None = None

    def allowed(self, source: str | None) -> bool:
        return self.pause is None or (self.pause is Pause.MOVES and source is None)

    def must_leave(self, node: str) -> EnqueueReason | None:
        return must_leave(self._ledger.group(node), self._ledger.owner(node), self._states)

    def why_leaving(self, source: str | None, reason: EnqueueReason) -> str:
        return why_leaving(source, reason, self._maintainer.describe)

    def place(self, node: str) -> None:
        """Find an owner for one node that has none, or that cannot stay with its own. O(schedulers)."""
        reason, owner = self.must_leave(node), self._ledger.owner(node)
        if reason and self.allowed(owner) and (target := self._best_target(node)):
            self._progress.changed(moving=True)
            self._ledger.set_move(node, Move(target, reason, self.why_leaving(owner, reason)))

    async def adopt(self, flows: list[Flow], cause: str | None) -> None:
        if not flows:
            return
        moves: dict[tuple[str | None, str, EnqueueReason], Move] = {}
        chosen = await self._choose(flows)
        async for name, (_, source, target, _, reason) in in_batches(chosen):
            if (move := moves.get((source, target, reason))) is None:
                move = moves[source, target, reason] = Move(
                    target, reason, cause or self.why_leaving(source, reason)
                )
            if name in self._under_way:
                self._on_loss(move.cause)
            elif (
                name in self._ledger
                and self._ledger.destination(name) == source
                and self._ledger.group(name).allows(target)
            ):
                self._set(name, self._detour(name, move))
        self._progress.planned(flows, joined([move.cause for move in moves.values()]))

    async def _choose(self, flows: list[Flow]) -> list[tuple[str, Flow]]:
        cells, avoid = self._ledger.cells, self._under_way.keys() | self._refused.keys()
        if len(self._ledger) <= _MOST_INLINE_NODES:
            return choice.choose_nodes(flows, cells, self._scores, avoid)
        sources = {(flow.group, flow.source) for flow in flows}
        copies = {cell: set(cells.get(cell, ())) for cell in sources}
        return await asyncio.to_thread(choice.choose_nodes, flows, copies, dict(self._scores), avoid)

    async def cancel(self, *, offers: bool) -> str | None:
        """Call off all that can be. Returns the cause of the rebalance that this interrupts, if any."""
        interrupted = None
        async for name in in_batches(list(self._ledger.moves)):
            move = self._ledger.moves.get(name)
            stands = name in self._under_way and not (offers and self._under_way[name])
            if move and not (stands and self.still_good(name, move)):
                if move.reason is EnqueueReason.TOO_MANY_NODES:
                    interrupted = move.cause
                self._set(name, None)
        return interrupted

    def clear(self) -> None:
        for name in list(self._ledger.moves):
            self._set(name, None)
        self._under_way.clear()

    def resume(self, node: str, target: str, cause: str) -> None:
        """Take over a move that an earlier leader began. The next plan may call it off."""
        self._ledger.set_move(
            node, Move(target, self.must_leave(node) or EnqueueReason.TOO_MANY_NODES, cause)
        )
        self._under_way[node] = False
        self._progress.begun()
        self._on_change(node)

    def writing(self, node: str) -> None:
        """From now on the node's move may have landed, so no plan calls it off while it is still good."""
        self._under_way[node] = False

    def not_writing(self, node: str, *, in_handoff: bool, offered: bool) -> None:
        """No write is in flight for the node, so only its handoff can keep its move under way."""
        if not in_handoff:
            self._under_way.pop(node, None)
        elif node in self._under_way:
            self._under_way[node] = offered

    def is_under_way(self, node: str) -> bool:
        return node in self._under_way

    def still_good(self, node: str, move: Move) -> bool:
        owner = self._ledger.owner(node)
        return (
            self._states.get(move.target) is SchedulerState.ACTIVE
            and self._ledger.group(node).allows(move.target)
            and (move.reason is EnqueueReason.TOO_MANY_NODES or self.must_leave(node) is not None)
            and self.allowed(owner)
            and (
                owner is None
                or self._states[owner] is not SchedulerState.UNKNOWN
                or not move.reason.disruptive
            )
        )

    def classify(self, node: str, group: Group, scores: Mapping[str, int]) -> bool:
        """Record what the plugins make of a node. True if that matters to the plan."""
        if scores:
            self._scores[node] = scores
        else:
            self._scores.pop(node, None)
        if group == self._ledger.group(node):
            return False
        self._ledger.set_group(node, group)
        if (move := self._ledger.moves.get(node)) and not self.still_good(node, move):
            self._set(node, None)
            if move.reason is EnqueueReason.TOO_MANY_NODES:
                self._on_loss(move.cause)
        self._on_change(node)
        return True

    def refused(self, node: str) -> None:
        """A node's move keeps being refused. Another target may do, or for fairness another node."""
        if (move := self._ledger.moves.get(node)) is None:
            return
        first = node not in self._refused
        tried = self._refused.setdefault(node, set())
        if self.must_leave(node):
            tried.add(move.target)
            self._ledger.set_move(node, self._detour(node, move))
        elif first:
            self._on_loss(move.cause)

    def landed(self, node: str) -> bool:
        """The node has no pending move any more. True if a refusal may have taken it off the plan."""
        self._under_way.pop(node, None)
        if node not in self._ledger:
            self._scores.pop(node, None)
        return self._refused.pop(node, None) is not None

    def _detour(self, node: str, move: Move) -> Move:
        """A node that must leave tries the other schedulers before one that it could not be moved to."""
        if move.target in self._refused.get(node, ()) and self.must_leave(node):
            return Move(self._best_target(node) or move.target, move.reason, move.cause)
        return move

    def _best_target(self, node: str) -> str | None:
        group, refused = self._ledger.group(node), self._refused.get(node, set())
        weights = {
            name: scheduler.weight
            for name, scheduler in self._schedulers.items()
            if self._states.get(name) is SchedulerState.ACTIVE and group.allows(name)
        }
        if refused.issuperset(weights):  # All have had their turn.
            refused.clear()
        weights = {name: weight for name, weight in weights.items() if name not in refused}
        return choice.place(node, self._ledger, weights, self._scores.get(node, {}))

    def _set(self, node: str, move: Move | None) -> None:
        self._ledger.set_move(node, move)
        self._under_way.pop(node, None)  # If the old move lands after all, it is a change like any other.
        self._on_change(node)


def why_leaving(source: str | None, reason: EnqueueReason, describe: Callable[[str], str]) -> str:
    if source is None:
        return "no owner was set"
    return (
        f"a pin, selector or plugin rules out {source}"
        if reason is EnqueueReason.NOT_ELIGIBLE
        else describe(source)
    )


def joined(causes: list[str]) -> str:
    """Short enough to be written on every node that moves."""
    causes = list(dict.fromkeys(causes))
    return "; ".join(causes[:2]) + (f"; and {len(causes) - 2} more" if len(causes) > 2 else "")
