"""`--max-unavailable`: how much of each partition may be Releasing at once."""

from collections import Counter
from typing import NamedTuple

from shuffler.api.handoff import Handoff, Phase
from shuffler.cluster.changes import NodeChanged
from shuffler.cluster.state import ClusterState
from shuffler.runtime.retry import Wait, Waitlist
from shuffler.runtime.timing import NEVER, Wakeup, now

_TICK = 1.0  # Partitions change size, and a node that was woken may not take its slot after all.


class _Slot(NamedTuple):
    source: str
    seen: Handoff | None  # What the node showed when the slot was taken.
    taken_at: float


class Budget:
    """A node holds a slot from just before the write that makes it Releasing, until it shows otherwise."""

    def __init__(self, state: ClusterState, waitlist: Waitlist) -> None:
        self._state = state
        self._waitlist = waitlist
        self._slots: dict[str, _Slot] = {}
        self._used = Counter[str]()
        self._wanted: dict[str, None] = {}  # The sources for whose slots nodes wait.
        self._wakeup = Wakeup()
        state.changes.subscribe(self._follow, NodeChanged)

    def allows(self, name: str, source: str) -> bool:
        return name in self._slots or self._spare(source) > 0

    def wait(self, source: str) -> Wait:
        self._wanted[source] = None
        self._wakeup.set()
        return Wait((Budget, source))

    def take(self, name: str, source: str) -> bool:
        """False if the node holds a slot already."""
        held = self._slots.get(name)
        if held:
            self._used[held.source] -= 1
        self._slots[name] = _Slot(source, self._state.moves[name].handoff, now())
        self._used[source] += 1
        return held is None

    def give_back(self, name: str) -> None:
        """Unless the node has turned out to be Releasing after all."""
        handoff = self._state.moves[name].handoff
        if name in self._slots and not (handoff and handoff.phase is Phase.RELEASING):
            self._used -= Counter([self._slots.pop(name).source])
            self._wakeup.set()

    async def run(self) -> None:
        state = self._state
        while True:
            await self._wakeup.wait(now() + _TICK if self._wanted else NEVER)
            overdue = now() - state.settings.handoff_timeout
            for name, slot in list(self._slots.items()):
                # Its write got no answer and has not shown up, and its move has been called off since.
                if slot.seen is None and slot.taken_at < overdue and name not in state.ledger.moves:
                    self.give_back(name)
            for source in list(self._wanted):
                self._waitlist.wake((Budget, source), max(self._spare(source), 0))
                if not self._waitlist.waiting((Budget, source), 1):
                    del self._wanted[source]

    def _spare(self, source: str) -> int:
        allowed = self._state.settings.max_unavailable.of(self._state.ledger.sizes.get(source, 0))
        return max(allowed, 1) - self._used[source]

    def _follow(self, change: NodeChanged) -> None:
        handoff, slot = self._state.moves[change.name].handoff, self._slots.get(change.name)
        if handoff and handoff.phase is Phase.RELEASING:
            self.take(change.name, handoff.source)
        elif slot and (slot.seen != handoff or not self._is_owned_by(change.name, slot.source)):
            self.give_back(change.name)

    def _is_owned_by(self, name: str, source: str) -> bool:
        return name in self._state.ledger and self._state.ledger.owner(name) == source
