"""Begins a new round of questions to the plugins whenever the policy or the schedulers change."""

from functools import partial

from maintainer import LedgerView
from shuffler.cache.state import ClusterState
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.eligibility.round import Round
from shuffler.partitions.rebalance.demand import Demand
from shuffler.plugins.framework import SchedulerSet
from shuffler.runtime.supervision import Tasks


class Eligibility:
    def __init__(self, state: ClusterState, ledger: LedgerView, decisions: Decisions, demand: Demand) -> None:
        self._state = state
        self._new_round = partial(Round, state, ledger, decisions, demand)
        self._inputs: object = None
        self._tasks = Tasks()
        self.run = self._tasks.run
        self.round = self._new_round(SchedulerSet.of({}, {}))  # A standby's never runs.

    def follow(self) -> None:
        state = self._state
        seen = SchedulerSet.of(state.schedulers, state.states)
        # All that plugins see. A heartbeat or a status update is no part of it.
        schedulers = [
            (s.name, s.uid, s.labels, s.spec, s.name in seen.live) for s in seen.schedulers.values()
        ]
        inputs = (state.policy.framework, schedulers) if state.term else None
        if inputs != self._inputs:
            self.round.end()
            self._inputs, self.round = inputs, self._new_round(seen)
            self._tasks.set(Round, self.round.run if inputs else None)
