"""Whether pods of one size still find room, worked out without a pass over the nodes."""

from collections.abc import Iterator, Mapping, Sequence

from shuffler.admission.node_sets import Column, NodeSet
from shuffler.admission.values import Requests


def sizes_to_try(requests: Requests, waiting: Mapping[str, int]) -> Iterator[Requests]:
    """A pod has room if one of either size has.

    By its own size alone a small pod would seldom seem to: a large one that waits counts for thousands like
    it, and a node takes only about a hundred. So the second is at least the waiting pods' average.
    """
    yield requests
    pods = max(waiting.get("pods", 0), 1)
    if (larger := tuple((name, max(each, waiting[name] // pods)) for name, each in requests)) != requests:
        yield larger


def places_taken(requests: Requests, waiting: Mapping[str, int]) -> int:
    """How many places for a pod of this size the pods that request `waiting` together may take or spoil.

    Each takes its size's worth, and may leave too little of one more.
    """
    return waiting.get("pods", 0) + max((waiting.get(name, 0) // each for name, each in requests), default=0)


def has_places(
    wanted: int, columns: Sequence[tuple[Column, int]], nodes: NodeSet, *, alone: bool = False
) -> bool:
    """Whether the nodes have each column's amount so many times; if `alone`, once to a node.

    It may miss a third of them.
    """
    places, before, each = 0, 0, 1
    while nodes:
        for column, amount in columns:
            nodes &= column.at_least(each * amount)
        places += (each - before) * nodes.bit_count()
        if places >= wanted or alone:
            break
        before, each = each, each + max(each // 2, 1)
    return places >= wanted
