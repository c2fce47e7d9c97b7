"""The last moves that were written, each with the plugins' decision behind it."""

from collections import deque
from datetime import datetime

from msgspec import Struct

from maintainer import Move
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
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque(maxlen=_LENGTH)  # The newest first.

    def add(
        self, time: datetime, node: str, source: str | None, move: Move, decision: Decision | None
    ) -> None:
        number = self.entries[0].number + 1 if self.entries else 1
        self.entries.appendleft(Entry(number, time, node, source, move, decision))
