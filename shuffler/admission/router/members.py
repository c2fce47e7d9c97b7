"""Each group's members, as the routing rules need them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from maintainer import SchedulerState
from shuffler.api.objects import Scheduler
from shuffler.api.routing import DEFAULT_SCHEDULER
from shuffler.cluster.changes import SchedulersChanged
from shuffler.cluster.state import ClusterState
from shuffler.planning.groups import first_member_first
from shuffler.planning.routing import Member
from shuffler.runtime.timing import now

_FRESH = 0.1  # Neither a Lease's renewal nor its lapse is a change, so the members are read this often.


class Members:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._groups: Mapping[str, Sequence[Member]] = {}
        self._served: set[str] = set()
        self._good_until = -math.inf
        state.changes.subscribe(self._schedulers_changed, SchedulersChanged)

    def of(self, group: str) -> Sequence[Member]:
        """The first member first."""
        if (time := now()) >= self._good_until:
            self._groups, self._good_until = self._read(time), time + _FRESH
            names = (each.scheduler_names for each in self._state.schedulers.values())
            self._served = {DEFAULT_SCHEDULER}.union(*names)
        return self._groups.get(group, ())

    def has_fallback(self, group: str) -> bool:
        """Whether any scheduler would take a pod that kept the group's name."""
        return group in self._served

    def _schedulers_changed(self, _: SchedulersChanged) -> None:
        self._good_until = -math.inf

    def _read(self, time: float) -> Mapping[str, Sequence[Member]]:
        state, groups = self._state, defaultdict[str, list[Member]](list)
        for each in first_member_first(state.schedulers.values()):
            if each.spec.group:
                groups[each.spec.group].append(self._member(each, time))
        return groups

    def _member(self, scheduler: Scheduler, time: float) -> Member:
        name, state = scheduler.name, self._state
        renewal = state.renewals.get(name)
        holds_lease = time < renewal.lapses_at if renewal else not scheduler.spec.lease
        live = state.states[name] is SchedulerState.ACTIVE and holds_lease
        # A replica that has just started takes a member for Unknown although it was given up long ago.
        # But every replica can see that its Lease is old, or that its nodes are gone.
        given_up = (
            state.states[name] is SchedulerState.INACTIVE
            or (renewal and time >= renewal.at + state.settings.scheduler_timeout)
            or not (live or name in state.ledger.loads)
        )
        return Member(name, scheduler.scheduler_name, not (scheduler.draining or given_up), live)
