"""Keeps the leader's list of mistakes current, and tells of each new one in the log and in an Event."""

import asyncio
from functools import partial

from shuffler.api import keys
from shuffler.cache.changes import NodeChanged, StateChanged
from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import Planned
from shuffler.reporting.events import Events
from shuffler.reporting.mistakes import Mistake, find_mistakes
from shuffler.reporting.progress import Progress
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import Wakeup, now

log = Log(__name__)

_SHORTEST_REST = 0.25
_LONGEST_REST = 30.0
_REST_PER_SECOND_OF_WORK = 50


class MistakeReport:
    def __init__(self, state: ClusterState, progress: Progress, events: Events) -> None:
        self._term = 0
        self._state = state
        self._progress = progress
        self._events = events
        self._wakeup = Wakeup()
        self.found: list[Mistake] = []  # Empty on a standby.
        self.pins: dict[str, str] = {}  # By node.
        state.changes.subscribe(self._node_changed, NodeChanged)
        state.changes.subscribe(self._follow_term, StateChanged)
        state.changes.subscribe(self._wakeup.notice, Planned)

    async def run(self) -> None:
        while True:
            await self._wakeup.wait()
            started = now()
            # While the moves are not valid, a plan is to come.
            if self._state.may_act and self._progress.partitions.status().moves_valid:
                await self._look()
            await asyncio.sleep(
                _SHORTEST_REST + min(_REST_PER_SECOND_OF_WORK * (now() - started), _LONGEST_REST)
            )

    def _node_changed(self, change: NodeChanged) -> None:
        node, before = self._state.machines.primary(change.name), self.pins.pop(change.name, None)
        if node and (pin := node.annotations.get(keys.PIN)):
            self.pins[change.name] = pin
        if self.pins.get(change.name) != before:
            self._wakeup.set()

    def _follow_term(self, _: StateChanged) -> None:
        if self._term != self._state.term:
            self._term, self.found = self._state.term, []

    async def _look(self) -> None:
        state, term, targets = self._state, self._state.term, self._progress.targets or {}
        nodes = state.machines.primaries()
        if nodes and not (any(targets.values()) or self._progress.unplaceable):
            return  # The first nodes have only just come, and no plan has seen them.
        loads = {name: self._progress.partitions.ledger.loads.get(name, 0) for name in state.schedulers}
        shares = targets if self._progress.deferred else loads
        seen = state.policy, dict(state.schedulers), dict(state.states), nodes, shares, targets
        found = await state.environment.compute(partial(find_mistakes, *seen), size=len(nodes))
        if state.term != term:
            return
        told, self.found = {(each.reason, each.subject) for each in self.found}, found
        for mistake in found:
            if (mistake.reason, mistake.subject) not in told:
                log.warning("This looks like a mistake", reason=mistake.reason, problem=mistake.message)
                self._events.record(mistake.on, mistake.reason, mistake.message)
