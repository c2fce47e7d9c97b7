"""Who is in a group, the order of its members, and which member serves the pods of a scheduler name."""

from collections.abc import Callable, Collection, Iterable, Mapping

from maintainer import LedgerView, SchedulerState
from shuffler.api import keys
from shuffler.api.objects import Node, Scheduler

_CLAIMS = [SchedulerState.ACTIVE, SchedulerState.UNKNOWN, SchedulerState.DRAINING, SchedulerState.INACTIVE]


def groups_of(
    schedulers: Mapping[str, Scheduler], ledger: LedgerView, node: Callable[[str], Node | None]
) -> dict[str, str]:
    """By member. One that has been deleted is known by the label on its nodes."""
    groups = {name: each.spec.group for name, each in schedulers.items() if each.spec.group}
    for (_, owner), names in ledger.cells.items() if groups else ():
        if owner and owner not in schedulers:
            labels = (
                each.labels[keys.GROUP] for each in map(node, names) if each and keys.GROUP in each.labels
            )
            if group := min(labels, default=None):
                groups[owner] = group
    return groups


def first_member_first(schedulers: Iterable[Scheduler]) -> list[Scheduler]:
    """The one that has its group's name, and then by name."""
    return sorted(schedulers, key=lambda each: (each.name != each.spec.group, each.name))


def serving(schedulers: Collection[Scheduler], states: Mapping[str, SchedulerState]) -> dict[str, str]:
    """By `spec.schedulerName`. Of several that have the name, the one in the best state; then its own."""

    def rank(scheduler: Scheduler, name: str) -> tuple[int, bool, str]:
        state = states.get(scheduler.name, SchedulerState.UNKNOWN)
        return _CLAIMS.index(state), name != scheduler.scheduler_name, scheduler.name

    ranked = sorted((rank(each, name), name) for each in schedulers for name in each.scheduler_names)
    return {name: scheduler for (*_, scheduler), name in reversed(ranked)}
