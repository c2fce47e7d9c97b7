"""The order of a group's members, and which member serves the pods of a scheduler name."""

from collections.abc import Collection, Iterable

from maintainer import SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.planning.rules import States

_CLAIMS = [SchedulerState.ACTIVE, SchedulerState.UNKNOWN, SchedulerState.DRAINING, SchedulerState.INACTIVE]


def first_member_first(schedulers: Iterable[Scheduler]) -> list[Scheduler]:
    """The one that has its group's name, and then by name."""
    return sorted(schedulers, key=lambda each: (each.name != each.spec.group, each.name))


def serving(schedulers: Collection[Scheduler], states: States) -> dict[str, str]:
    """By `spec.schedulerName`. Of several that have the name, the one in the best state; then its own."""

    def rank(scheduler: Scheduler, name: str) -> tuple[int, bool, str]:
        state = states.get(scheduler.name, SchedulerState.UNKNOWN)
        return _CLAIMS.index(state), name != scheduler.scheduler_name, scheduler.name

    ranked = sorted((rank(each, name), name) for each in schedulers for name in each.scheduler_names)
    return {name: scheduler for (*_, scheduler), name in reversed(ranked)}
