"""Decisions about one node's move, each O(schedulers), which are made between plans."""

from collections import Counter
from collections.abc import Mapping

from maintainer import EnqueueReason, Move, NodeClass, SchedulerState
from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import MoveChanged, NodePlaced
from shuffler.partitions.moves import Moves
from shuffler.partitions.planning import rules
from shuffler.partitions.planning.placement import choose_owner
from shuffler.partitions.rebalance.demand import Demand


class Decisions:
    def __init__(self, state: ClusterState, moves: Moves, demand: Demand) -> None:
        self._state = state
        self._moves = moves
        self._ledger = moves.ledger
        self._demand = demand
        self._totals = Counter[str]()  # The last plan's targets, and placements since.
        self._scores: dict[str, Mapping[str, int]] = {}  # By node, then by scheduler.
        self.scores: Mapping[str, Mapping[str, int]] = self._scores

    def aim_at(self, targets: Mapping[str, int]) -> None:
        self._totals = Counter(targets)

    def classify(self, name: str, node_class: NodeClass, scores: Mapping[str, int]) -> None:
        if scores:
            self._scores[name] = scores
        else:
            self._scores.pop(name, None)
        if node_class != self._ledger.node_class(name):
            self._moves.set_node_class(name, node_class)
            self.reconsider(name)
            self._demand.off_plan()
            self._state.changes.emit(MoveChanged(name))

    def forget(self, name: str) -> None:
        self._scores.pop(name, None)

    def place(self, name: str) -> None:
        """Give a move to a node that has none, if it has no owner or cannot stay with its own."""
        if name in self._ledger.moves or not (reason := self._moves.must_leave(name)) or self._paused(name):
            return
        if target := self._best_target(name):
            cause = rules.why_leaving(self._ledger.owner(name), reason, self._state.maintainer.describe)
            self._moves.set(name, Move(target, reason, cause), quietly=True)  # It is queued already.
            self._totals[target] += 1
            self._demand.node_placed()
            self._state.changes.emit(NodePlaced())

    def still_good(self, name: str, move: Move) -> bool:
        owner, node_class = self._ledger.owner(name), self._ledger.node_class(name)
        return rules.still_good(move, node_class, owner, self._state.states) and not self._paused(name)

    def reconsider(self, name: str) -> None:
        """Call off a node's move if it is no good any more."""
        if (move := self._ledger.moves.get(name)) and not self.still_good(name, move):
            if move.reason is EnqueueReason.TOO_MANY_NODES:
                self._demand.move_abandoned(move.cause)
            self.call_off(name, move)

    def call_off(self, name: str, move: Move) -> None:
        if move.reason.disruptive and self._moves.must_leave(name) is EnqueueReason.INACTIVE_SCHEDULER:
            self._moves.restart_backoff(name)  # Whatever held up a move from its owner, that is gone now.
        self._moves.set(name, None)

    def refused(self, name: str) -> None:
        """A node's move keeps being refused. Another target may do, or for fairness another node."""
        record = self._moves[name]
        if record.move is None:
            return
        if self._moves.must_leave(name):
            self._moves.set_refused_by(name, [*(record.refused_by or ()), record.move.target])
            if (move := self.detour(name, record.move)) != record.move:
                self._moves.set(name, move)
        elif record.refused_by is None:
            self._moves.set_refused_by(name, ())
            self._demand.move_abandoned(record.move.cause)

    def rejected(self, name: str, answer: str, *, target_at_fault: bool) -> None:
        """A node's write keeps being rejected. If that lasts, it counts for nobody until its next try."""
        moves = self._moves
        move, before = moves[name].move, moves.rejections.get(name)
        moves.rejected(name, answer)
        if target_at_fault or not moves.must_leave(name):
            self.refused(name)
        elif move and moves.rejections[name].lasting:
            if not (before and before.lasting):  # The others are shared out without it.
                if move.reason.disruptive:
                    self._demand.move_abandoned(move.cause)
                else:
                    self._demand.off_plan()
            self._totals[move.target] -= 1
            moves.set(name, None)
        self._state.changes.emit(MoveChanged(name))

    def detour(self, name: str, move: Move) -> Move:
        """A node that must leave tries the other schedulers before one that it could not be moved to."""
        if move.target in (self._moves[name].refused_by or ()) and self._moves.must_leave(name):
            return Move(self._best_target(name) or move.target, move.reason, move.cause)
        return move

    def takers(self, name: str) -> dict[str, int]:
        """The schedulers that could be given a node now, with their weights."""
        node_class = self._ledger.node_class(name)
        return {
            each: scheduler.weight
            for each, scheduler in self._state.schedulers.items()
            if self._state.states.get(each) is SchedulerState.ACTIVE and node_class.allows(each)
        }

    def _best_target(self, name: str) -> str | None:
        weights, refused_by = self.takers(name), self._moves[name].refused_by or frozenset()
        if refused_by and refused_by.issuperset(weights):  # All have had their turn.
            self._moves.set_refused_by(name, ())
        else:
            weights = {each: weight for each, weight in weights.items() if each not in refused_by}
        tolerance = None if self._demand.cause else self._state.policy.tolerance
        return choose_owner(name, self._ledger, weights, self._scores.get(name, {}), self._totals, tolerance)

    def _paused(self, name: str) -> bool:
        return self._state.pause is not None and self._state.pause.keeps(self._ledger.owner(name))
