"""Every node of the map with its marks, as they are at one instant."""

import asyncio
import hashlib
import heapq
from collections import defaultdict
from collections.abc import Mapping
from enum import IntEnum

import msgspec

from maintainer import LedgerView, Pool, SchedulerState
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


async def node_map(
    state: ClusterState, ledger: LedgerView, pins: Mapping[str, str], known_layout: str
) -> dict[str, object]:
    return await asyncio.to_thread(_Snapshot(state, ledger, pins).draw, known_layout)


class _Snapshot:
    """Copied in one turn of the event loop, so that a thread can do the rest."""

    def __init__(self, state: ClusterState, ledger: LedgerView, pins: Mapping[str, str]) -> None:
        self._cells = defaultdict[tuple[Pool, str | None], list[str]](list)
        for (group, destination), names in ledger.cells.items():
            self._cells[group.pool, destination] += names
        self._arriving = {name: ledger.owner(name) for name in ledger.moves}
        self._states, self._schedulers, self._pins = dict(state.states), dict(state.schedulers), dict(pins)

    def draw(self, known_layout: str) -> dict[str, object]:
        """A row has the nodes of one pool and destination. So a node keeps its square when its move lands."""
        cells = sorted(self._cells, key=lambda cell: (cell[0], cell[1] or ""))
        names = [sorted(self._cells[cell]) for cell in cells]
        layout = hashlib.blake2b(msgspec.json.encode(names), digest_size=16).hexdigest()
        rows = [
            {
                "pool": describe_pool(pool),
                "owner": owner,
                "state": self._state(owner),
                "marks": [self._marks(name, owner) for name in nodes],
            }
            for (pool, owner), nodes in zip(cells, names, strict=True)
        ]
        first = heapq.nsmallest(_MOST_PINS, self._pins.items(), key=lambda each: (self._holds(each[1]), each))
        problems = {pin: pin_problem(pin, self._schedulers) for pin in {pin for _, pin in first}}
        pins = [{"node": node, "pin": pin[:253], "problem": problems[pin]} for node, pin in first]
        news = None if layout == known_layout else names
        return {"layout": layout, "names": news, "rows": rows, "pins": pins, "pinCount": len(self._pins)}

    def _state(self, owner: str | None) -> SchedulerState:
        return self._states.get(owner, SchedulerState.UNKNOWN) if owner else SchedulerState.INACTIVE

    def _holds(self, pin: str) -> bool:
        """`pin_problem` also looks for the nearest name, which is too slow to do for every pin."""
        return pin in self._schedulers and not pin_problem(pin, self._schedulers)

    def _marks(self, node: str, destination: str | None) -> int:
        owner, marks = destination, 0
        if node in self._arriving:
            owner, marks = self._arriving[node], Mark.ARRIVING
        if node in self._pins:
            marks |= Mark.PINNED if self._holds(self._pins[node]) else Mark.PIN_IGNORED
        return marks | _BY_OWNER.get(self._state(owner), 0)
