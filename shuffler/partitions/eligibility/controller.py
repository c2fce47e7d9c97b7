"""Begins a new round of questions to the plugins whenever the policy or the schedulers change."""

from maintainer import LedgerView
from shuffler.cache.state import ClusterState
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.eligibility.round import Round
from shuffler.partitions.rebalance.demand import Demand
from shuffler.plugins.framework import Decision, SchedulerSet
from shuffler.runtime.supervision import Tasks


class Eligibility:
    def __init__(self, state: ClusterState, ledger: LedgerView, decisions: Decisions, demand: Demand) -> None:
        self._state = state
        self._ledger = ledger
        self._decisions = decisions
        self._demand = demand
        self._round: Round | None = None  # None on a standby, which calls no plugins.
        self._inputs: object = None
        self._tasks = Tasks()
        self.run = self._tasks.run
        self.rounds = 0

    @property
    def ready(self) -> bool:
        """The ledger's classes are those of the present policy and schedulers."""
        return self._round is not None and self._round.ready

    @property
    def catching_up(self) -> bool:
        """A plugin that had failed is back, and is not through the frozen nodes."""
        return self._round is not None and self._round.catching_up

    @property
    def frozen(self) -> int:
        """The nodes that nobody may take, since a plugin has failed or is too slow."""
        return len(self._round.frozen) if self._round else 0

    def decision(self, name: str) -> Decision | None:
        return self._round.decision(name) if self._round else None

    def follow(self) -> None:
        state = self._state
        seen = SchedulerSet.of(state.schedulers, state.states)
        # All that plugins see. A heartbeat or a status update is no part of it.
        schedulers = [
            (s.name, s.uid, s.labels, s.spec, s.name in seen.live) for s in seen.schedulers.values()
        ]
        inputs = (state.policy.framework, schedulers) if state.term else None
        if inputs != self._inputs:
            if self._round:
                self._round.end()
            self._inputs, self.rounds = inputs, self.rounds + 1
            self._round = Round(state, seen, self._ledger, self._decisions, self._demand) if inputs else None
            self._tasks.set(Round, self._round.run if self._round else None)

    def follow_node(self, name: str) -> None:
        if name not in self._ledger:
            self._decisions.forget(name)
        if self._round:
            self._round.follow_node(name)
