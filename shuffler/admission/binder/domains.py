"""The domains among which a hard spread is counted."""

import operator
import re
from collections.abc import Mapping

from shuffler.admission.values import Node, Spread, Terms
from shuffler.api.selector import NODE_NAME, Match, selects
from shuffler.runtime.cache import Cache

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_COMPARISONS = {"Gt": operator.gt, "Lt": operator.lt}


class Domains:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._known = Cache[object, Mapping[str, str]](8 * 2**20)

    def forget(self) -> None:
        """Call when a node comes or goes, or its labels or taints change."""
        self._known.clear()

    def of(self, spread: Spread, terms: Terms) -> Mapping[str, str]:
        """By node. One that lacks the key of any of the pod's hard spreads counts for none of them."""
        keys = frozenset(each.topology_key for each in terms.spreads)
        question = spread.topology_key, keys, spread.node_selectors, spread.tolerations
        if (domains := self._known.get(question)) is None:
            nodes = (node for node in self._nodes.values() if node.labels.keys() >= keys)
            domains = {node.name: node.labels[spread.topology_key] for node in nodes if _counts(node, spread)}
            self._known.put(question, domains, 40 * len(domains) + 10 * terms.size)
        return domains


def _counts(node: Node, spread: Spread) -> bool:
    tolerations = spread.tolerations
    if tolerations is not None and not all(
        any(t.tolerates(each) for t in tolerations) for each in node.taints
    ):
        return False
    return all(
        any(all(_meets(node, match) for match in term) for term in selector)
        for selector in spread.node_selectors
    )


def _meets(node: Node, match: Match) -> bool:
    if compare := _COMPARISONS.get(match.operator):
        both = node.labels.get(match.key, ""), *match.values
        return len(both) == 2 and all(map(_INTEGER.fullmatch, both)) and compare(*map(int, both))
    return selects((match,), {NODE_NAME: node.name} if match.key == NODE_NAME else node.labels)
