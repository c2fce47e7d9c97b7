"""The binder's nodes, indexed for routing: which a pod may use, who owns them, and what is left on them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.node_index import NodeIndex
from shuffler.admission.node_sets import Column, NodeSet
from shuffler.admission.router.room import has_places
from shuffler.admission.values import NewPod, Node, Pod, Requests
from shuffler.api import keys
from shuffler.api.selector import NodeSelector
from shuffler.runtime.counting import add, add_within
from shuffler.runtime.timing import now

Selectors = tuple[NodeSelector, ...]
Measure = str | int  # Of a node: what is free of a resource, or how many of its pods are below a priority.

_FRESH = 1.0  # While nodes come, go or change, the index is built again this often.
_MOST_BYTES = 4 * 2**20  # And it is when its answers take about this much.
_MOST_COLUMNS = 32


class Nodes:
    """An event only leaves a note. The index is brought up to date when a pod needs it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.sizes = Counter[str]()  # By owner, without zeros. Nodes that have none count for "".
        self._priorities = Counter[int]()  # Of the bound pods, without zeros.
        self._priorities_on: dict[str, Counter[int]] = {}  # The same by node, without empty counters.
        self._stale = True
        self._build()
        self._built_at = -math.inf

    def update_node(self, old: Node | None, new: Node | None) -> None:
        if not (old and new and _offer(old) == _offer(new)):
            self._stale = True
        elif (old.owner, old.labels) == (new.owner, new.labels):
            return
        else:
            self._change_hands(new)
        if new:
            self.sizes[new.owner] += 1
        if old:
            add(self.sizes, old.owner, -1)

    def update_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and new.takes_same_room(old):
            return
        for pod, change in ((new, 1), (old, -1)):
            if pod and pod.node and pod.needs:
                add(self._priorities, pod.needs.priority, change)
                add_within(self._priorities_on, pod.node, pod.needs.priority, change)
                if self._columns and pod.node in self._numbers:
                    self._touched.add(pod.node)

    def count(self, selectors: Selectors) -> Mapping[str, int]:
        """As `sizes`, of the nodes that the selectors allow."""
        if not selectors:
            return self.sizes
        self._refresh()
        if (counts := self._counts.get(selectors)) is None:
            allowed, owned = self._index.selected(selectors), self._owned.items()
            counts = {owner: n for owner, nodes in owned if (n := (nodes & allowed).bit_count())}
            self._counts[selectors] = counts
        return counts

    def runs_pod_below(self, priority: int) -> bool:
        return min(self._priorities, default=priority) < priority

    def usable(self, pod: NewPod, owners: Iterable[str]) -> NodeSet:
        """Those of the owners' nodes that the pod may use. The set holds until the next `count` or event."""
        self._refresh()
        self._update_columns()
        nodes = 0
        for owner in owners:
            nodes |= self._owned.get(owner, 0)
        return nodes & self._index.selected(pod.selectors) & self._index.tolerated(pod.tolerations)

    def have_places(self, wanted: int, requests: Requests, nodes: NodeSet, *, alone: bool = False) -> bool:
        """Whether so many pods of this size fit. A resource that no node lists is left out."""
        columns = [(self._column(name), amount) for name, amount in requests if name in self._index.resources]
        return has_places(wanted, columns, nodes, alone=alone)

    def with_room(self, requests: Requests, nodes: NodeSet) -> Iterator[Node]:
        """Those on which one such pod fits."""
        for name, amount in requests:
            if name in self._index.resources:
                nodes &= self._column(name).at_least(amount)
        return self._index.members(nodes)

    def have_victims(self, wanted: int, priority: int, nodes: NodeSet) -> bool:
        """Whether they run so many pods of a lower priority."""
        return has_places(wanted, [(self._column(priority), 1)], nodes)

    def _change_hands(self, node: Node) -> None:
        """That costs no new index, unless a selector has asked for the labels that follow the owner."""
        self._stale |= not self._index.keys_asked.isdisjoint(keys.LABELS)
        if (number := self._numbers.get(node.name)) is not None:
            self._nodes[number] = node
            for owner in self._owned:
                self._owned[owner] &= ~(1 << number)
            self._owned[node.owner] |= 1 << number
            self._counts.clear()

    def _refresh(self) -> None:
        size = self._index.size + 50 * len(self._owned) * len(self._counts)
        if size > _MOST_BYTES or (self._stale and now() >= self._built_at + _FRESH):
            self._build()
            self._built_at, self._stale = now(), False

    def _build(self) -> None:
        self._nodes = list(self._ledger.nodes.values())
        self._numbers = {node.name: number for number, node in enumerate(self._nodes)}
        self._index = NodeIndex(self._nodes)
        self._owned = defaultdict[str, NodeSet](int)
        for number, node in enumerate(self._nodes):
            self._owned[node.owner] |= 1 << number
        self._counts: dict[Selectors, Mapping[str, int]] = {}
        self._columns: dict[Measure, Column] = {}
        self._touched: set[str] = set()  # The nodes on which those may have changed.

    def _column(self, measure: Measure) -> Column:
        if measure not in self._columns:
            if len(self._columns) == _MOST_COLUMNS:
                self._columns.clear()
            self._columns[measure] = Column([self._amount(node, measure) for node in self._nodes])
        return self._columns[measure]

    def _update_columns(self) -> None:
        if 4 * len(self._touched) > len(self._nodes):  # To build them anew is then quicker.
            self._columns.clear()
        for measure, column in self._columns.items():
            for number in map(self._numbers.__getitem__, self._touched):
                column.set(number, self._amount(self._nodes[number], measure))
        self._touched.clear()

    def _amount(self, node: Node, measure: Measure) -> int:
        if isinstance(measure, int):
            return sum(n for each, n in self._priorities_on.get(node.name, {}).items() if each < measure)
        return node.allocatable.get(measure, 0) - self._ledger.room(node.name).requested.get(measure, 0)


def _offer(node: Node) -> tuple[object, ...]:
    """What it is to a pod, apart from its owner."""
    labels = {key: value for key, value in node.labels.items() if key not in keys.LABELS}
    return labels, node.taints, node.allocatable
