"""Whether pods of one size still find room, worked out without a pass over the nodes."""

from collections.abc import Callable, Mapping

from shuffler.api.scheduling import Requests
from shuffler.planning.node_sets import Column, NodeSet

Free = Callable[[str], Column | None]  # What each node has left of a resource. None if no node lists it.


def places_taken(requests: Requests, waiting: Mapping[str, int]) -> int:
    """How many places for a pod of this size the pods that request `waiting` together may take or spoil.

    Each takes its size's worth, and may leave too little of one more.
    """
    return waiting.get("pods", 0) + max((waiting.get(name, 0) // each for name, each in requests), default=0)


def has_places(wanted: int, requests: Requests, nodes: NodeSet, free: Free, *, alone: bool = False) -> bool:
    """Whether so many such pods fit on the nodes; if `alone`, one to a node. It may miss a third of them."""
    columns = [(column, amount) for name, amount in requests if (column := free(name))]
    places, before, each = 0, 0, 1
    while nodes:
        for column, amount in columns:
            nodes &= column.at_least(each * amount)
        places += (each - before) * nodes.bit_count()
        if places >= wanted or alone:
            break
        before, each = each, each + max(each // 2, 1)
    return places >= wanted
