"""Begins a new round of questions to the plugins whenever the policy or the schedulers change."""

from shuffler.cache import changes
from shuffler.cache.state import ClusterState
from shuffler.partitions.eligibility.round import Round
from shuffler.partitions.status import Eligibility
from shuffler.plugins.framework import SchedulerSet
from shuffler.runtime.supervision import Tasks


class EligibilityController:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._round: Round | None = None  # None on a standby, which calls no plugins.
        self._inputs: object = None
        self._tasks = Tasks()
        self.run = self._tasks.run
        state.changes.subscribe(self._node_changed, changes.NodeChanged)
        state.changes.subscribe(self._follow, *changes.INVALIDATING)

    def _follow(self, _: changes.Change) -> None:
        state = self._state
        seen = SchedulerSet.of(state.schedulers, state.states)
        # All that plugins see. A heartbeat or a status update is no part of it.
        schedulers = [
            (s.name, s.uid, s.labels, s.spec, s.name in seen.live) for s in seen.schedulers.values()
        ]
        inputs = (state.policy.framework, schedulers) if state.term else None
        if inputs != self._inputs:
            self._inputs, self._round = inputs, Round(state, seen) if inputs else None
            state.eligibility = self._round or Eligibility()
            self._tasks.set(Round, self._round.run if self._round else None)

    def _node_changed(self, change: changes.NodeChanged) -> None:
        if self._round:
            self._round.node_changed(change.name)
