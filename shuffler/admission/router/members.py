"""Each group's members, as the routing rules need them."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Mapping, Sequence

from maintainer import SchedulerState
from shuffler.admission.router.lapses import Lapses
from shuffler.admission.router.rules import Group, Member, Served
from shuffler.api import keys
from shuffler.api.groups import first_member_first
from shuffler.api.objects import Scheduler
from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.cache.changes import SchedulersChanged
from shuffler.cache.state import ClusterState
from shuffler.runtime.timing import now

_FRESH = 0.1  # Neither a Lease's renewal nor its lapse is a change, so the members are read this often.
_AGREED_WITHIN = 1.0  # By then every replica has seen a change, and we the pods that they routed before it.


class Members:
    def __init__(self, state: ClusterState, lapses: Lapses, owners: Container[str]) -> None:
        """`owners` are the schedulers that have nodes."""
        self._state, self._lapses, self._owners = state, lapses, owners
        self._groups: Mapping[str, Group] = {}
        self._members: Mapping[str, Member] = {}
        self._earlier = deque[tuple[float, Group]]()  # Each until it is agreed to be over. The latest first.
        self._served_at: dict[str, dict[str, float]] = {}  # By group, then by scheduler name.
        self._served: set[str] = set()
        self.spreading: set[str] = set()  # The groups that have a hard spread by default.
        self._stale = True
        state.changes.subscribe(self._schedulers_changed, SchedulersChanged)

    async def run(self) -> None:
        while True:
            if self._state.synced and (self._stale or self._groups):
                self._read()
            await asyncio.sleep(_FRESH)

    def of(self, group: str) -> Group | None:
        if self._stale:
            self._read()
        return self._groups.get(group)

    def earlier(self, group: str) -> Iterator[tuple[float, Group]]:
        """What another replica may still take the group to be, and until when. The latest first."""
        return (each for each in self._earlier if each[1].name == group and now() < each[0])

    def has_fallback(self, group: str) -> bool:
        """Whether any scheduler would take a pod that kept the group's name."""
        return group in self._served

    def _schedulers_changed(self, _: SchedulersChanged) -> None:
        self._stale = True

    def _read(self) -> None:
        time, schedulers = now(), self._state.schedulers.values()
        grouped = defaultdict[str, list[Scheduler]](list)
        for each in first_member_first(schedulers):
            if each.spec.group:
                grouped[each.spec.group].append(each)
        self._members = {each.name: self._member(each, time) for each in schedulers if each.spec.group}
        self._served_at = {group: self._names(group, every, time) for group, every in grouped.items()}
        before = self._groups
        self._groups = {group: self._group(group, every, time) for group, every in grouped.items()}
        for group, was in before.items():
            if group in self._groups and was.members != self._groups[group].members:
                self._earlier.appendleft((time + _AGREED_WITHIN, was))
        while self._earlier and self._earlier[-1][0] < time:
            self._earlier.pop()
        self._served = {DEFAULT_SCHEDULER}.union(*(each.scheduler_names for each in schedulers))
        self.spreading = {group for group, every in grouped.items() if any(map(_spreads, every))}
        self._stale = False

    def _member(self, scheduler: Scheduler, time: float) -> Member:
        name, state = scheduler.name, self._state
        renewal, before = state.renewals.get(name), self._members.get(name)
        if before and not scheduler.draining and self._lapses.is_in_doubt(name):
            return before
        holds_lease = time < renewal.lapses_at if renewal else not scheduler.spec.lease
        live = state.states[name] is SchedulerState.ACTIVE and holds_lease
        # A replica that has just started takes a member for Unknown although it was given up long ago.
        # But every replica can see that its Lease is old, or that its nodes are gone.
        given_up = (
            state.states[name] is SchedulerState.INACTIVE
            or (renewal and time >= renewal.at + state.settings.scheduler_timeout)
            or not (live or name in self._owners)
        )
        return Member(name, scheduler.scheduler_name, not (scheduler.draining or given_up), live)

    def _names(self, group: str, schedulers: Sequence[Scheduler], time: float) -> dict[str, float]:
        """When a live member last served each. One that passes from member to member has none for a while."""
        known, timeout = self._served_at.get(group, {}), self._state.settings.scheduler_timeout
        served_at = {name: at for name, at in known.items() if time < at + timeout}
        for each in schedulers:
            renewal, live = self._state.renewals.get(each.name), self._members[each.name].live
            at_first_sight = min(renewal.at if renewal else time, time - _FRESH)
            for name in each.scheduler_names:
                at = time if live else known.get(name, at_first_sight)
                served_at[name] = max(at, served_at.get(name, -math.inf))
        return served_at | ({group: time} if group == DEFAULT_SCHEDULER else {})

    def _group(self, group: str, schedulers: Sequence[Scheduler], time: float) -> Group:
        long_ago = time - self._state.settings.scheduler_timeout
        names = {
            name: Served.NOW if at == time else Served.LATELY if at > long_ago else Served.LONG_AGO
            for name, at in self._served_at[group].items()
        }
        return Group(group, [self._members[each.name] for each in schedulers], names)


def _spreads(scheduler: Scheduler) -> bool:
    return scheduler.annotations.get(keys.DEFAULT_SPREAD) == "true"
