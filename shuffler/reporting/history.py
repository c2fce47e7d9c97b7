"""The last moves that were written, each with the plugins' decision behind it."""

import sys
from collections import deque
from datetime import datetime

from msgspec import Struct

from maintainer import Move
from shuffler.cache.changes import Moved
from shuffler.cache.state import ClusterState
from shuffler.plugins.framework import Decision

_LENGTH = 200
_MOST_BYTES = 16 * 2**20


class Entry(Struct, frozen=True):
    number: int
    time: datetime
    node: str
    source: str | None
    move: Move
    decision: Decision | None  # None if it is no longer at hand.

    @property
    def size(self) -> int:
        """The source is whatever somebody wrote into the node's annotation, and the cause may quote it."""
        texts = sys.getsizeof(self.source) + sys.getsizeof(self.move.cause)
        return texts + (self.decision.size if self.decision else 0)


class History:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self.entries: deque[Entry] = deque()  # The newest first.
        self._bytes = 0
        state.changes.subscribe(self._add, Moved)

    def _add(self, change: Moved) -> None:
        node, number = change.before, self.entries[0].number + 1 if self.entries else 1
        decision = self._state.eligibility.decision(node.name)
        entry = Entry(number, self._state.clock(), node.name, node.owner, change.move, decision)
        self._bytes += entry.size
        while self.entries and (len(self.entries) >= _LENGTH or self._bytes > _MOST_BYTES):
            self._bytes -= self.entries.pop().size
        self.entries.appendleft(entry)
