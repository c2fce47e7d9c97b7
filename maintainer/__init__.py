"""Who is alive and who owns what. This package does no I/O and reads no clock: times are passed in."""

from maintainer.ledger import Cell, EnqueueReason, Ledger, LedgerView, Move, NodeClass, Pool
from maintainer.scheduler_maintainer import SchedulerMaintainer, Transition
from maintainer.states import SchedulerReport, SchedulerState, state_by_age

__all__ = [
    "Cell",
    "EnqueueReason",
    "Ledger",
    "LedgerView",
    "Move",
    "NodeClass",
    "Pool",
    "SchedulerMaintainer",
    "SchedulerReport",
    "SchedulerState",
    "Transition",
    "state_by_age",
]
