"""Counts the nodes that a pod's selectors allow, by their home."""

import math
from collections import defaultdict
from collections.abc import Mapping

from shuffler.api.scheduling import NodeSelector, NodeSummary
from shuffler.cluster.changes import NodeChanged, SchedulersChanged
from shuffler.cluster.state import ClusterState
from shuffler.planning.loans.node_index import NodeIndex
from shuffler.planning.loans.node_sets import NodeSet
from shuffler.runtime.timing import now

Selectors = tuple[NodeSelector, ...]

_FRESH = 1.0  # While nodes change, they are read again this often.
# The answers are dropped when they take about this much.
_MOST_BYTES = 8 * 2**20


class Homes:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._read_at = -math.inf
        self._changed = True
        self._index = NodeIndex(())
        self._homes: Mapping[str | None, NodeSet] = {}
        self._counts: dict[Selectors, Mapping[str | None, int]] = {}
        self._bytes = 0
        state.changes.subscribe(self._notice, NodeChanged, SchedulersChanged)

    def count(self, selectors: Selectors) -> Mapping[str | None, int]:
        """It holds no zeros. Nodes without an owner count for None."""
        if not selectors:
            return self._state.ledger.loads
        if self._bytes > _MOST_BYTES or (self._changed and now() >= self._read_at + _FRESH):
            self._read()
        if (counts := self._counts.get(selectors)) is None:
            allowed = self._index.all
            for selector in selectors:
                allowed &= self._index.selected(selector)
            counts = {home: n for home, nodes in self._homes.items() if (n := (nodes & allowed).bit_count())}
            self._counts[selectors] = counts
            self._bytes += self._size(selectors)
        return counts

    def _notice(self, _: object) -> None:
        self._changed = True

    def _read(self) -> None:
        ledger, machines = self._state.ledger, self._state.machines
        nodes = [node for name in ledger if (node := machines.primary(name))]
        homes = defaultdict[str | None, NodeSet](int)
        for number, node in enumerate(nodes):
            homes[ledger.destination(node.name)] |= 1 << number
        self._index = NodeIndex([NodeSummary(node.name, labels=node.labels) for node in nodes])
        self._homes, self._counts, self._bytes = homes, {}, 0
        self._read_at, self._changed = now(), False

    def _size(self, selectors: Selectors) -> int:
        """The index keeps a set of nodes for each key and value that it is asked about."""
        matches = [match for selector in selectors for term in selector for match in term]
        texts = [text for match in matches for text in (match.key, *match.values)]
        node_set = 200 + len(self._state.ledger) // 8
        return sum(map(len, texts)) + (len(selectors) + len(texts)) * node_set + 50 * len(self._homes)
