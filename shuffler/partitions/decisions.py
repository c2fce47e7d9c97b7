"""Decisions about one node's move, each O(schedulers). Any controller may make them."""

from maintainer import EnqueueReason, Move, SchedulerState
from shuffler.cache.changes import MoveAbandoned, NodePlaced
from shuffler.cache.state import ClusterState
from shuffler.partitions.planning import rules
from shuffler.partitions.planning.placement import choose_owner


def place(state: ClusterState, name: str) -> None:
    """Give a move to a node that has none, if it has no owner or cannot stay with its own."""
    if name in state.ledger.moves or not (reason := state.must_leave(name)) or _paused(state, name):
        return
    if target := _best_target(state, name):
        cause = rules.why_leaving(state.ledger.owner(name), reason, state.maintainer.describe)
        state.moves.set(name, Move(target, reason, cause), quietly=True)  # It is queued, as it must leave.
        state.rebalance.totals[target] += 1
        state.changes.emit(NodePlaced())


def still_good(state: ClusterState, name: str, move: Move) -> bool:
    owner, node_class = state.ledger.owner(name), state.ledger.node_class(name)
    return rules.still_good(move, node_class, owner, state.states) and not _paused(state, name)


def reconsider(state: ClusterState, name: str) -> None:
    """Call off a node's move if it is no good any more."""
    if (move := state.moves[name].move) and not still_good(state, name, move):
        call_off(state, name, move)
        if move.reason is EnqueueReason.TOO_MANY_NODES:
            state.changes.emit(MoveAbandoned(move.cause))


def call_off(state: ClusterState, name: str, move: Move) -> None:
    if move.reason.disruptive and state.must_leave(name) is EnqueueReason.INACTIVE_SCHEDULER:
        state.moves.update(name, failures={})  # Whatever held up a move from its owner, that is gone now.
    state.moves.set(name, None)


def refused(state: ClusterState, name: str) -> None:
    """A node's move keeps being refused. Another target may do, or for fairness another node."""
    record = state.moves[name]
    if record.move is None:
        return
    if state.must_leave(name):
        state.moves.update(name, refused_by=frozenset([*(record.refused_by or ()), record.move.target]))
        if (move := detour(state, name, record.move)) != record.move:
            state.moves.set(name, move)
    elif record.refused_by is None:
        state.moves.update(name, refused_by=frozenset())
        state.changes.emit(MoveAbandoned(record.move.cause))


def stranded(state: ClusterState) -> set[str]:
    """The nodes that must leave and cannot be written. Plans leave them out, to be fair without them."""
    return {name for name, each in state.moves.rejections.items() if each.lasting and state.must_leave(name)}


def detour(state: ClusterState, name: str, move: Move) -> Move:
    """A node that must leave tries the other schedulers before one that it could not be moved to."""
    if move.target in (state.moves[name].refused_by or ()) and state.must_leave(name):
        return Move(_best_target(state, name) or move.target, move.reason, move.cause)
    return move


def takers(state: ClusterState, name: str) -> dict[str, int]:
    """The schedulers that could be given a node now, with their weights."""
    node_class = state.ledger.node_class(name)
    return {
        each: scheduler.weight
        for each, scheduler in state.schedulers.items()
        if state.states.get(each) is SchedulerState.ACTIVE and node_class.allows(each)
    }


def _best_target(state: ClusterState, name: str) -> str | None:
    weights, refused_by = takers(state, name), state.moves[name].refused_by or frozenset()
    if refused_by and refused_by.issuperset(weights):  # All have had their turn.
        state.moves.update(name, refused_by=frozenset())
    else:
        weights = {each: weight for each, weight in weights.items() if each not in refused_by}
    scores, status = state.scores.get(name, {}), state.rebalance
    tolerance = None if status.cause else state.policy.tolerance
    return choose_owner(name, state.ledger, weights, scores, status.totals, tolerance)


def _paused(state: ClusterState, name: str) -> bool:
    return state.pause is not None and state.pause.holds(state.ledger.owner(name))
