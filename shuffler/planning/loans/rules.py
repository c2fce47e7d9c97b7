"""What holds for a lent node whatever pods there are: when its loan stands, and when it must go home."""

from collections.abc import Callable, Mapping

from maintainer import EnqueueReason, Ledger, Move, NodeClass, SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.planning.groups import in_one_group
from shuffler.planning.rules import States, must_leave, why_leaving


def loan_stands(home: str, node_class: NodeClass, states: States) -> bool:
    """Otherwise it is forgotten, and the node counts for its owner."""
    if states.get(home) is SchedulerState.ACTIVE:
        return must_leave(node_class, home, states) is None
    return states.get(home) is SchedulerState.UNKNOWN


def reason_to_leave(
    ledger: Ledger, name: str, schedulers: Mapping[str, Scheduler], states: States
) -> EnqueueReason | None:
    """As `must_leave`. But a lent node also leaves an owner that is no longer in its home's group."""
    owner = ledger.owner(name)
    if (reason := must_leave(ledger.group(name), owner, states)) or name not in ledger.homes:
        return reason
    apart = not in_one_group(schedulers, owner, ledger.homes[name])
    return EnqueueReason.LOAN_ENDED if apart and states[owner or ""] is SchedulerState.ACTIVE else None


def recall(ledger: Ledger, name: str, reason: EnqueueReason, describe: Callable[[str], str]) -> Move:
    """The move of a lent node that must leave its owner."""
    home, owner = ledger.homes[name], ledger.owner(name)
    apart = reason is EnqueueReason.LOAN_ENDED
    cause = f"{owner} and {home} are not in one group" if apart else why_leaving(owner, reason, describe)
    return Move(home, reason if reason.out_of_service else EnqueueReason.LOAN_ENDED, cause)
