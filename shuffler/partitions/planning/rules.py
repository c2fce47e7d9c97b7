"""What holds for one node however fair the partitions are: when it must leave, and when its move stands."""

from collections.abc import Callable, Mapping

from maintainer import EnqueueReason, Move, NodeClass, SchedulerState
from shuffler.api.handoff import Handoff

States = Mapping[str, SchedulerState]

UNFINISHED = "an earlier leader left a rebalance unfinished"
LOANS_ENDED = "an earlier version left nodes on loan"


def must_leave(node_class: NodeClass, owner: str | None, states: States) -> EnqueueReason | None:
    if owner is None:
        return EnqueueReason.NO_SCHEDULER_NAME
    match states[owner]:
        case SchedulerState.INACTIVE:
            return EnqueueReason.INACTIVE_SCHEDULER
        case SchedulerState.DRAINING:
            return EnqueueReason.TOO_MANY_NODES
        case SchedulerState.ACTIVE if node_class.takers and owner not in node_class.takers:
            return EnqueueReason.NOT_ELIGIBLE
    return None


def why_leaving(owner: str | None, reason: EnqueueReason, describe: Callable[[str], str]) -> str:
    if owner is None:
        return "no owner was set"
    if reason is EnqueueReason.NOT_ELIGIBLE:
        return f"a pin, selector or plugin rules out {owner}"
    return describe(owner)


def still_good(move: Move, node_class: NodeClass, owner: str | None, states: States) -> bool:
    by_choice = move.reason is EnqueueReason.TOO_MANY_NODES
    return (
        states.get(move.target) is SchedulerState.ACTIVE
        and node_class.allows(move.target)
        and (by_choice or must_leave(node_class, owner, states) is not None)
        and not (owner and states[owner] is SchedulerState.UNKNOWN and move.reason.disruptive)
    )


def resumed(handoff: Handoff, reason_to_leave: EnqueueReason | None, cause: str) -> Move:
    """The move that a stored handoff stands for."""
    return Move(handoff.target, reason_to_leave or EnqueueReason.TOO_MANY_NODES, cause)


def joined(causes: list[str]) -> str:
    """Short enough to be written on every node that moves."""
    causes = list(dict.fromkeys(causes))
    return "; ".join(causes[:2]) + (f"; and {len(causes) - 2} more" if len(causes) > 2 else "")
