"""Every node of the map with its marks, as they are at one instant."""

import asyncio
import hashlib
import heapq
from collections import defaultdict
from collections.abc import Mapping
from enum import IntEnum

import msgspec
from msgspec import Struct

from maintainer import Pool, SchedulerState
from shuffler.cache.state import ClusterState
from shuffler.partitions.planning.pools import describe_pool
from shuffler.reporting.mistakes import pin_problem

_MOST_PINS = 200


class Mark(IntEnum):
    """Bits, which static/squares.js draws. The last two are about the present owner."""

    ARRIVING = 1
    PINNED = 2
    PIN_IGNORED = 4
    ORPHANED = 8
    IN_DOUBT = 16


_BY_OWNER = {SchedulerState.INACTIVE: Mark.ORPHANED, SchedulerState.UNKNOWN: Mark.IN_DOUBT}


class Row(Struct, frozen=True):
    """The nodes of one pool and destination, by name. So a node keeps its square when its move lands."""

    pool: str
    owner: str | None
    state: SchedulerState
    marks: list[int]


class Pin(Struct, frozen=True):
    node: str
    pin: str
    problem: str | None


class NodeMap(Struct, frozen=True, rename="camel"):
    layout: str  # A digest of the names.
    names: list[list[str]] | None  # For each row. None: the page has this layout already.
    rows: list[Row]
    pins: list[Pin]  # Those without effect first.
    pin_count: int


async def node_map(state: ClusterState, pins: Mapping[str, str], known_layout: str) -> NodeMap:
    return await asyncio.to_thread(_Snapshot(state, pins).draw, known_layout)


class _Snapshot:
    """Copied in one turn of the event loop, so that a thread can do the rest."""

    def __init__(self, state: ClusterState, pins: Mapping[str, str]) -> None:
        ledger = state.ledger
        self._cells = defaultdict[tuple[Pool, str | None], list[str]](list)
        for (group, destination), names in ledger.cells.items():
            self._cells[group.pool, destination] += names
        self._arriving = {name: ledger.owner(name) for name in ledger.moves}
        self._states, self._schedulers, self._pins = dict(state.states), dict(state.schedulers), dict(pins)

    def draw(self, known_layout: str) -> NodeMap:
        cells = sorted(self._cells, key=lambda cell: (cell[0], cell[1] or ""))
        names = [sorted(self._cells[cell]) for cell in cells]
        layout = hashlib.blake2b(msgspec.json.encode(names), digest_size=16).hexdigest()
        rows = [
            Row(describe_pool(pool), owner, self._state(owner), [self._marks(name, owner) for name in nodes])
            for (pool, owner), nodes in zip(cells, names, strict=True)
        ]
        first = heapq.nsmallest(_MOST_PINS, self._pins, key=lambda node: (self._holds(node), node))
        problems = {pin: pin_problem(pin, self._schedulers) for pin in {self._pins[node] for node in first}}
        pins = [Pin(node, self._pins[node][:253], problems[self._pins[node]]) for node in first]
        news = None if layout == known_layout else names
        return NodeMap(layout, news, rows, pins, len(self._pins))

    def _state(self, owner: str | None) -> SchedulerState:
        return self._states.get(owner, SchedulerState.UNKNOWN) if owner else SchedulerState.INACTIVE

    def _holds(self, node: str) -> bool:
        """`pin_problem` also looks for the nearest name, which is too slow to do for every pin."""
        pin = self._pins[node]
        return pin in self._schedulers and not pin_problem(pin, self._schedulers)

    def _marks(self, node: str, destination: str | None) -> int:
        owner, marks = destination, 0
        if node in self._arriving:
            owner, marks = self._arriving[node], Mark.ARRIVING
        if node in self._pins:
            marks |= Mark.PINNED if self._holds(node) else Mark.PIN_IGNORED
        return marks | _BY_OWNER.get(self._state(owner), 0)
