"""From counts to names: which nodes make up a plan's flows."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from itertools import chain, repeat
from zlib import crc32

from maintainer import Cell, NodeClass
from shuffler.partitions.planning.planner import Flow

Scores = Mapping[str, Mapping[str, int]]  # By node, then by scheduler.
_Ranked = tuple[int, str]


def choose_nodes(
    flows: Iterable[Flow],
    cells: Mapping[Cell, Collection[str]],
    scores: Scores,
    avoid: Set[str] = frozenset(),
) -> list[tuple[str, Flow]]:
    """Each node that is to move, with a flow that gives its source, target and reason.

    Nodes are picked by score, then by a stable hash, and those in `avoid` last. The result is in the order
    of that hash, so that a slow rebalance works on all partitions at once.
    """
    by_class: dict[NodeClass, list[Flow]] = {}
    for flow in flows:
        by_class.setdefault(flow.node_class, []).append(flow)
    chosen: list[tuple[_Ranked, Flow]] = []
    for class_flows in by_class.values():
        chosen += (
            _by_score(class_flows, cells, scores, avoid) if scores else _by_hash(class_flows, cells, avoid)
        )
    chosen.sort(key=lambda pair: pair[0])
    return [(name, flow) for (_, name), flow in chosen]


def _by_hash(
    flows: list[Flow], cells: Mapping[Cell, Collection[str]], avoid: Set[str]
) -> Iterator[tuple[_Ranked, Flow]]:
    by_source: dict[str | None, list[Flow]] = {}
    for flow in flows:
        by_source.setdefault(flow.source, []).append(flow)
    for source, outgoing in by_source.items():
        names, count = cells.get((outgoing[0].node_class, source), ()), sum(flow.nodes for flow in outgoing)
        ranked = heapq.nsmallest(count, _ranked([n for n in names if n not in avoid] if avoid else names))
        ranked += heapq.nsmallest(count - len(ranked), _ranked([n for n in avoid if n in names]))
        # Not strict: nodes may have gone since the plan was made.
        yield from zip(
            ranked, chain.from_iterable(repeat(flow, flow.nodes) for flow in outgoing), strict=False
        )


def _by_score(
    flows: list[Flow], cells: Mapping[Cell, Collection[str]], scores: Scores, avoid: Set[str]
) -> Iterator[tuple[_Ranked, Flow]]:
    """Greedy: the move that gains the most goes first. Any source may feed any target of the same class."""
    surplus, room = Counter[str | None](), Counter[str]()
    for flow in flows:
        surplus[flow.source] += flow.nodes
        room[flow.target] += flow.nodes

    # Nodes with equal scores make one offer. Each list has its first choice last.
    alike: dict[tuple[Flow, bool, tuple[int, ...]], list[_Ranked]] = {}
    for flow in {flow.source: flow for flow in flows}.values():
        for node in sorted(_ranked(cells.get((flow.node_class, flow.source), ())), reverse=True):
            score = scores.get(node[1], {})
            relevant = tuple(score.get(name, 0) for name in (flow.source or "", *room))
            alike.setdefault((flow, node[1] in avoid, relevant), []).append(node)

    def offer(flow: Flow, nodes: list[_Ranked]) -> tuple[bool, int, _Ranked, str, Flow, list[_Ranked]]:
        name = nodes[-1][1]
        score = scores.get(name, {})
        target = max(room, key=lambda scheduler: score.get(scheduler, 0))
        return (
            name in avoid,
            score.get(flow.source or "", 0) - score.get(target, 0),
            nodes[-1],
            target,
            flow,
            nodes,
        )

    offers = sorted(offer(flow, nodes) for (flow, _, _), nodes in alike.items())
    while offers and room:
        *_, target, flow, nodes = heapq.heappop(offers)
        count = min(len(nodes), surplus[flow.source], room[target])
        yield from ((nodes.pop(), flow._replace(target=target, nodes=1)) for _ in range(count))
        surplus[flow.source] -= count
        room[target] -= count
        if not room[target]:
            del room[target]
        if nodes and surplus[flow.source] and room:
            heapq.heappush(offers, offer(flow, nodes))


def _ranked(names: Collection[str]) -> Iterator[_Ranked]:
    return zip(map(crc32, map(str.encode, names)), names, strict=True)
