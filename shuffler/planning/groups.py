"""Who is in which group, and which member serves the pods of a scheduler name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec

from maintainer import SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.api.routing import DEFAULT_SCHEDULER
from shuffler.api.scheduling import Workload
from shuffler.planning.rules import States

_CLAIMS = [SchedulerState.ACTIVE, SchedulerState.UNKNOWN, SchedulerState.DRAINING, SchedulerState.INACTIVE]


def in_one_group(schedulers: Mapping[str, Scheduler], one: str | None, other: str | None) -> bool:
    first, second = schedulers.get(one or ""), schedulers.get(other or "")
    return bool(first and second and first.spec.group and first.spec.group == second.spec.group)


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


def was_for_group(workload: Workload, groups: Collection[str]) -> bool:
    """For a scheduler name that no Scheduler has: is it a retired member's, or a group's own?"""
    name = workload.scheduler_name
    named_after = name in groups or re.sub(r"-[0-9]+\Z", "", name) in groups
    return name != DEFAULT_SCHEDULER and (named_after or workload.routed_from in groups)


def unlike_members(schedulers: Collection[Scheduler]) -> Iterator[str]:
    """A warning for each group whose members select different nodes."""
    selectors = defaultdict[str, dict[bytes, str]](dict)
    for each in sorted(schedulers, key=lambda each: each.name):
        if each.spec.group:
            selector = msgspec.json.encode(each.spec.node_selector, order="sorted")
            selectors[each.spec.group].setdefault(selector, each.name)
    for group, names in sorted(selectors.items()):
        if len(names) > 1:
            one, other, *_ = names.values()
            yield (
                f"{one} and {other} of the group {group} have different nodeSelectors, "
                "so they cannot lend each other all their nodes"
            )
