"""The last moves that were written, each with the plugins' decision behind it."""

from collections import deque
from datetime import datetime

from msgspec import Struct, to_builtins

from maintainer import SchedulerState
from shuffler.cache.state import ClusterState
from shuffler.errors import InputError
from shuffler.inspection.explanation import standings
from shuffler.partitions.changes import Moved
from shuffler.partitions.view import PartitionsView
from shuffler.plugins.framework import Decision

_LENGTH = 200
_MOST_BYTES = 16 * 2**20


class Entry(Struct, frozen=True, gc=False, rename={"source": "from"}):
    number: int
    time: datetime
    node: str
    source: str | None  # Whatever somebody wrote into the node's annotation. The cause may quote it.
    to: str
    reason: str
    cause: str


class History:
    def __init__(self, state: ClusterState, partitions: PartitionsView) -> None:
        self._partitions = partitions
        self._state = state
        self.entries = deque[tuple[Entry, Decision | None, int]]()  # The newest first, with their bytes.
        self._bytes = 0
        self._last: tuple[Decision | None, int] = None, 0  # With its bytes. Most nodes share a decision.
        state.changes.subscribe(self._add, Moved)

    async def find(self, number: str, node: str | None) -> dict[str, object]:
        """Another process gives the same numbers to other moves, so an address has the node too."""
        states = self._state.states  # It forgets a deleted scheduler once that has no nodes.
        for entry, decision, _ in self.entries:
            if decision and str(entry.number) == number and node in (None, entry.node):
                asked = {name: states.get(name, SchedulerState.INACTIVE) for name in decision.asked}
                trace = [step._asdict() for step in decision.trace]
                return {**to_builtins(entry), "schedulers": standings(decision, asked), "trace": trace}
        raise InputError("the trace of that decision is no longer kept")

    def _add(self, change: Moved) -> None:
        node, move, entries = change.before, change.move, self.entries
        number, source = entries[0][0].number + 1 if entries else 1, node.owner
        entry = Entry(number, self._state.clock(), node.name, source, move.target, move.reason, move.cause)
        decision = self._partitions.decision(node.name)
        if decision is not self._last[0]:
            self._last = decision, decision.size if decision else 0
        size = 4 * (len(source or "") + len(move.cause)) + self._last[1]
        self._bytes += size
        while entries and (len(entries) >= _LENGTH or self._bytes > _MOST_BYTES):
            self._bytes -= entries.pop()[2]
        entries.appendleft((entry, decision, size))
