"""The last moves that were written, each with the plugins' decision behind it."""

from collections import deque
from datetime import datetime

from msgspec import Struct

from maintainer import Move
from shuffler.cluster.changes import Moved
from shuffler.cluster.state import ClusterState
from shuffler.plugins.framework import Decision

_LENGTH = 200


class Entry(Struct, frozen=True):
    number: int
    time: datetime
    node: str
    source: str | None
    move: Move
    decision: Decision | None  # None if it is no longer at hand.


class History:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self.entries: deque[Entry] = deque(maxlen=_LENGTH)  # The newest first.
        state.changes.subscribe(self._add, Moved)

    def _add(self, change: Moved) -> None:
        node, number = change.before, self.entries[0].number + 1 if self.entries else 1
        decision = self._state.eligibility.decision(node.name)
        self.entries.appendleft(
            Entry(number, self._state.clock(), node.name, node.owner, change.move, decision)
        )
