"""What the leader has to report of groups: their pending pods, and whether a binder guards their binds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shuffler.api.objects import BINDS_GUARDED, Condition
from shuffler.cache import changes
from shuffler.cache.state import ClusterState
from shuffler.reporting.backlogs import Backlog, Queues

NO_BINDER = "no binder leads, so the members of a group either wait or can double-book a node"


@dataclass(frozen=True, slots=True)
class GroupSummary:
    members: frozenset[str] = frozenset()
    backlogs: Mapping[str, Backlog] = field(default_factory=dict)  # Empty unless pods are current.
    binder_leads: bool = False

    @property
    def binds_guarded(self) -> Condition:
        """Without its time."""
        if self.binder_leads:
            return Condition(BINDS_GUARDED, "True", "BinderLeads", "A binder checks each bind.")
        return Condition(BINDS_GUARDED, "False", "NoBinder", f"{NO_BINDER.capitalize()}.")


class GroupReport:
    """It counts when it is asked, and then only if something has changed."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._summary: GroupSummary | None = None
        about_pods = changes.PendingChanged, changes.PodWatchChanged
        state.changes.subscribe(self._outdate, *about_pods, changes.SchedulersChanged, changes.BinderChanged)

    def summary(self) -> GroupSummary:
        if self._summary is None:
            schedulers, states, pods = self._state.schedulers, self._state.states, self._state.pods
            self._summary = GroupSummary(
                frozenset(name for name, each in schedulers.items() if each.spec.group),
                Queues(schedulers, states).count(pods.waits).in_groups if pods.current else {},
                self._state.binder_leads,
            )
        return self._summary

    def _outdate(self, _: changes.Change) -> None:
        self._summary = None
