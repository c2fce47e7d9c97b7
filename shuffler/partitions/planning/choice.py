"""From counts to names: which nodes make up a plan's flows."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from zlib import crc32

from maintainer import Cell, NodeClass
from shuffler.partitions.planning.planner import Flow

Scores = Mapping[str, Mapping[str, int]]  # By node, then by scheduler.
_Ranked = tuple[int, str]
_Offer = tuple[bool, int, _Ranked, str, bool, Flow, list[_Ranked]]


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
    chosen = [pair for each in by_class.values() for pair in _choose(each, cells, scores, avoid)]
    chosen.sort(key=lambda pair: pair[0])
    return [(name, flow) for (_, name), flow in chosen]


def _choose(
    flows: list[Flow], cells: Mapping[Cell, Collection[str]], scores: Scores, avoid: Set[str]
) -> Iterator[tuple[_Ranked, Flow]]:
    """Greedy: the move that gains the most goes first.

    Any source may feed any target of the same class. Where that gains nothing, the plan's own pairs stand.
    """
    surplus, room, paired = Counter[str | None](), Counter[str](), Counter[tuple[str | None, str]]()
    for flow in flows:
        surplus[flow.source] += flow.nodes
        room[flow.target] += flow.nodes
        paired[flow.source, flow.target] += flow.nodes

    def offer(flow: Flow, nodes: list[_Ranked]) -> _Offer:
        name = nodes[-1][1]
        score = scores.get(name, {})
        if score:
            target = max(room, key=lambda each: (score.get(each, 0), (flow.source, each) in paired))
        else:  # The same, without a pass over all the targets for each of them.
            target = next((each for each in room if (flow.source, each) in paired), next(iter(room)))
        loss = score.get(flow.source or "", 0) - score.get(target, 0)
        return name in avoid, loss, nodes[-1], target, (flow.source, target) in paired, flow, nodes

    # Nodes with equal scores make one offer. Each list has its first choice last.
    offers = sorted(
        offer(flow, heapq.nsmallest(surplus[source], _ranked(names))[::-1])
        for source, flow in {flow.source: flow for flow in flows}.items()
        for names in _alike(cells.get((flow.node_class, source), ()), [source or "", *room], scores, avoid)
    )
    while offers and room:
        *_, target, planned, flow, nodes = heapq.heappop(offers)
        pair, one = (flow.source, target), flow._replace(target=target, nodes=1)
        count = min(len(nodes), surplus[flow.source], room[target], paired[pair] if planned else len(nodes))
        yield from ((nodes.pop(), one) for _ in range(count))
        surplus[flow.source] -= count
        room[target] -= count
        paired[pair] -= count
        if not room[target]:
            del room[target]
        if paired[pair] <= 0:
            del paired[pair]
        if nodes and surplus[flow.source] and room:
            heapq.heappush(offers, offer(flow, nodes))


def _alike(
    names: Collection[str], schedulers: list[str], scores: Scores, avoid: Set[str]
) -> Iterable[Collection[str]]:
    if names and not scores and not avoid:
        return [names]
    alike: dict[tuple[int, ...], list[str]] = {}
    for name in names:
        relevant = [scores[name].get(each, 0) for each in schedulers] if name in scores else ()
        alike.setdefault((name in avoid, *relevant), []).append(name)
    return alike.values()


def _ranked(names: Collection[str]) -> Iterator[_Ranked]:
    return zip(map(crc32, map(str.encode, names)), names, strict=True)
