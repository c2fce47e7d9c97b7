"""Pending pods in figures, by who is to bind them. The leader and the commands count alike."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from maintainer import SchedulerState
from shuffler.api.groups import serving
from shuffler.api.objects import Scheduler
from shuffler.api.pods import DEFAULT_SCHEDULER, PendingState, Wait
from shuffler.partitions.planning.rules import States

_MOST_ORPHANED_NAMES = 100  # Anybody who may create pods can make them up, and each gets its own series.


@dataclass(slots=True)
class Backlog:
    pending: int = 0
    unschedulable: int = 0
    states: Counter[PendingState] = field(default_factory=Counter)  # Empty outside a group.


@dataclass(frozen=True, slots=True)
class Backlogs:
    in_groups: dict[str, Backlog]  # Of every member, and of a group's scheduler names that nobody serves.
    alone: dict[str, Backlog]  # Of every other Scheduler.
    unserved: Counter[str]  # The rest, by the scheduler that they name.


class Queues:
    """Which Scheduler has the pods of each scheduler name, and what that means for them."""

    def __init__(self, schedulers: Mapping[str, Scheduler], states: States) -> None:
        self._schedulers, self._states = schedulers, states
        self._groups = {each.spec.group for each in schedulers.values()} - {None}
        self.served_by = serving(schedulers.values(), states)

    def state_of(self, wait: Wait) -> PendingState | None:
        """None for a pod that is no group's."""
        if (scheduler := self.served_by.get(wait.scheduler_name)) is None:
            return PendingState.ORPHANED if self._was_for_group(wait) else None
        if not self._schedulers[scheduler].spec.group:
            return None
        if self._states.get(scheduler) is SchedulerState.INACTIVE:
            return PendingState.ORPHANED
        if wait.refused:
            return PendingState.REFUSED
        return PendingState.FITS_NOWHERE if wait.unschedulable else PendingState.QUEUED

    def count(self, waits: Mapping[Wait, int]) -> Backlogs:
        found = Backlogs({}, {}, Counter())
        for each in self._schedulers.values():
            (found.in_groups if each.spec.group else found.alone)[each.name] = Backlog()
        most = len(found.in_groups) + _MOST_ORPHANED_NAMES
        for wait, pods in waits.items():
            name, state = self.served_by.get(wait.scheduler_name), self.state_of(wait)
            if name is None:
                name = wait.scheduler_name
                has_room = name in found.in_groups or len(found.in_groups) < most
                if not (state and has_room) or name in self._schedulers:
                    found.unserved[name] += pods
                    continue
            backlog = (found.in_groups if state else found.alone).setdefault(name, Backlog())
            backlog.pending += pods
            backlog.unschedulable += pods * wait.unschedulable
            if state:
                backlog.states[state] += pods
        return found

    def _was_for_group(self, wait: Wait) -> bool:
        """It was routed from a group, or names one, or names what looks like one of its members."""
        name = wait.scheduler_name
        hints = name, re.sub(r"-[0-9]+\Z", "", name), wait.routed_from
        return name != DEFAULT_SCHEDULER and not self._groups.isdisjoint(hints)
