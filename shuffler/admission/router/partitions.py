"""Counts the nodes that a pod's selectors allow, by their owner."""

import math
from collections import defaultdict
from collections.abc import Mapping

from shuffler.api.objects import Node
from shuffler.api.scheduling import NodeSelector
from shuffler.cluster.changes import NodeChanged
from shuffler.cluster.state import ClusterState
from shuffler.planning.node_index import LabelIndex
from shuffler.planning.node_sets import NodeSet
from shuffler.runtime.timing import now

Selectors = tuple[NodeSelector, ...]

_FRESH = 1.0  # While nodes come, go or are labelled, the index is built again this often.
_MOST_BYTES = 4 * 2**20  # And it is when its answers take about this much.


class Partitions:
    """A node that only changes hands costs no new index."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._built_at = -math.inf
        self._stale = True
        self._nodes: list[Node] = []
        self._numbers: dict[str, int] = {}
        self._index = LabelIndex(())
        self._owners = defaultdict[str | None, NodeSet](int)
        self._counts: dict[Selectors, Mapping[str | None, int]] = {}
        self._bytes = 0
        state.changes.subscribe(lambda change: self._follow(change.name), NodeChanged)

    def count(self, selectors: Selectors) -> Mapping[str | None, int]:
        """It holds no zeros. Nodes without an owner count for None."""
        if not selectors:
            return self._state.ledger.loads
        if self._bytes > _MOST_BYTES or (self._stale and now() >= self._built_at + _FRESH):
            self._build()
        if (counts := self._counts.get(selectors)) is None:
            allowed = self._index.all
            for selector in selectors:
                allowed &= self._index.selected(selector)
            counts = {
                owner: n for owner, nodes in self._owners.items() if (n := (nodes & allowed).bit_count())
            }
            self._counts[selectors] = counts
            self._bytes += self._size(selectors)
        return counts

    def _follow(self, name: str) -> None:
        number, node = self._numbers.get(name), self._state.machines.primary(name)
        if number is None or node is None or node.foreign_labels != self._nodes[number].foreign_labels:
            self._stale = True
            return
        owner, bit = self._state.ledger.owner(name), 1 << number
        if not self._owners[owner] & bit:
            for other in self._owners:
                self._owners[other] &= ~bit
            self._owners[owner] |= bit
            self._counts.clear()

    def _build(self) -> None:
        ledger, machines = self._state.ledger, self._state.machines
        self._nodes = [node for name in ledger if (node := machines.primary(name))]
        self._numbers = {node.name: number for number, node in enumerate(self._nodes)}
        self._index = LabelIndex(self._nodes)
        self._owners.clear()
        for name, number in self._numbers.items():
            self._owners[ledger.owner(name)] |= 1 << number
        self._counts, self._bytes = {}, 0
        self._built_at, self._stale = now(), False

    def _size(self, selectors: Selectors) -> int:
        """The index keeps a set of nodes for each key and value that it is asked about."""
        matches = [match for selector in selectors for term in selector for match in term]
        texts = [text for match in matches for text in (match.key, *match.values)]
        node_set = 200 + len(self._nodes) // 8
        return sum(map(len, texts)) + (len(selectors) + len(texts)) * node_set + 50 * len(self._owners)
