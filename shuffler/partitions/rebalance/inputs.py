"""All that a plan depends on other than the nodes, as one value that can be compared with an earlier one."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from maintainer import SchedulerState
from shuffler.api.objects import Pause
from shuffler.cache.state import ClusterState
from shuffler.policy.source import Policy


class Inputs(NamedTuple):
    term: int
    policy: Policy
    pause: Pause | None
    synced: bool
    problem: str | None
    roster: object  # All of the Schedulers but their heartbeats, and whether those have been read yet.
    states: Mapping[str, SchedulerState]

    @classmethod
    def of(cls, state: ClusterState) -> Self:
        schedulers = {name: (s.uid, s.spec, s.labels, s.deleting) for name, s in state.schedulers.items()}
        roster, states = (schedulers, state.reading_leases), dict(state.states)
        return cls(state.term, state.policy, state.pause, state.synced, state.problem, roster, states)

    @property
    def circumstances(self) -> object:
        """What no scheduler can change."""
        return self.term, self.policy, self.pause, self.synced, self.problem
