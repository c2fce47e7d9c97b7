"""Every node of the map with its marks, as they are at one instant."""

import asyncio
import hashlib
import heapq
from collections import defaultdict
from enum import IntEnum

import msgspec

from maintainer import Pool, SchedulerState
from shuffler.node_shuffler import NodeShuffler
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


async def node_map(shuffler: NodeShuffler, known_layout: str) -> dict[str, object]:
    """A row has the nodes of one pool and destination. So a node keeps its square when its move lands."""
    # All is copied in one turn of the event loop, so that a thread can do the rest.
    ledger, cells = shuffler.partitions.ledger, defaultdict[tuple[Pool, str | None], list[str]](list)
    for (node_class, destination), nodes in ledger.cells.items():
        cells[node_class.pool, destination] += nodes
    arriving, pins = (
        {name: ledger.owner(name) for name in ledger.moves},
        dict(shuffler.reporter.mistakes.pins),
    )
    states, schedulers = dict(shuffler.state.states), dict(shuffler.state.schedulers)
    holding = {name for name in schedulers if not pin_problem(name, schedulers)}

    def state_of(owner: str | None) -> SchedulerState:
        return states.get(owner, SchedulerState.UNKNOWN) if owner else SchedulerState.INACTIVE

    def marks_of(node: str, destination: str | None) -> int:
        marks = Mark.ARRIVING if node in arriving else 0
        if node in pins:
            marks |= Mark.PINNED if pins[node] in holding else Mark.PIN_IGNORED
        return marks | _BY_OWNER.get(state_of(arriving.get(node, destination)), 0)

    def draw() -> dict[str, object]:
        names = {
            cell: sorted(cells[cell]) for cell in sorted(cells, key=lambda cell: (cell[0], cell[1] or ""))
        }
        layout = hashlib.blake2b(msgspec.json.encode([*names.values()]), digest_size=16).hexdigest()
        rows = [
            {
                "pool": describe_pool(pool),
                "owner": owner,
                "state": state_of(owner),
                "marks": [marks_of(name, owner) for name in nodes],
            }
            for (pool, owner), nodes in names.items()
        ]
        first = heapq.nsmallest(_MOST_PINS, pins.items(), key=lambda each: (each[1] in holding, each))
        problems = {pin: pin_problem(pin, schedulers) for pin in {pin for _, pin in first}}  # This is slow.
        listed = [{"node": node, "pin": pin[:253], "problem": problems[pin]} for node, pin in first]
        news = None if layout == known_layout else [*names.values()]
        return {"layout": layout, "names": news, "rows": rows, "pins": listed, "pinCount": len(pins)}

    return await asyncio.to_thread(draw)
