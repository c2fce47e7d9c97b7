"""The binds that a scheduler may not have seen yet: those on their way, and those that landed lately.

Only these keep their pod's labels and terms. Of older binds, every scheduler knows as much as we do.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from shuffler.admission.values import NO_TERMS, Node, Pod, PodSelector

KEPT_FOR = 900.0  # Between choosing a node and binding, kube-scheduler waits at most this long at Permit.
_MOST_BYTES = 8 * 2**20  # For each of the two queues.
_MOST_INDEXES = 16
_MOST_LOOKUPS = 3  # For one selector. Each may have to build an index.

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(slots=True, eq=False)
class Placement:
    """A pod on a node. It is a reservation until the watch shows it there."""

    pod: Pod
    node: Node
    caller: str = ""  # Empty if the bind did not pass this replica.
    admitted_at: float = -math.inf
    seen_at: float = math.inf


class _Groups(Generic[_Key]):
    """Placements by some key, in the order in which they came."""

    def __init__(self) -> None:
        self._groups: dict[_Key, dict[Placement, None]] = {}  # Holds no empty ones.

    def __getitem__(self, key: _Key) -> Collection[Placement]:
        return self._groups.get(key, ())

    def __iter__(self) -> Iterator[_Key]:
        return iter(self._groups)

    def update(self, key: _Key | None, placement: Placement, present: bool) -> None:
        if key is None:
            return
        if present:
            self._groups.setdefault(key, {})[placement] = None
        elif group := self._groups.get(key):
            group.pop(placement, None)
            if not group:
                del self._groups[key]


class _LabelIndexes:
    """Placements by the value of a label. A key is indexed from the first time that it is asked about."""

    def __init__(self, every: Collection[Placement], value: Callable[[Placement, str], str | None]) -> None:
        self._every, self._value = every, value
        self._indexes = OrderedDict[str, _Groups[str]]()  # The one that was asked last comes last.

    def find(self, key: str, value: str) -> Collection[Placement]:
        if key not in self._indexes:
            if len(self._indexes) == _MOST_INDEXES:
                self._indexes.popitem(last=False)
            index = self._indexes[key] = _Groups[str]()
            for placement in self._every:
                index.update(self._value(placement, key), placement, True)
        self._indexes.move_to_end(key)
        return self._indexes[key][value]

    def update(self, placement: Placement, present: bool) -> None:
        for key, index in self._indexes.items():
            index.update(self._value(placement, key), placement, present)


class _Queue:
    def __init__(self) -> None:
        self.sizes = OrderedDict[Placement, int]()  # The oldest first.
        self.bytes = 0


class Placements:
    def __init__(self) -> None:
        self._all: dict[Placement, None] = {}
        self._by_pod = _Groups[str]()  # By UID.
        self._by_claim = _Groups[str]()
        self._by_label = _LabelIndexes(self._all, lambda each, key: each.pod.labels.get(key))
        self._by_domain = _LabelIndexes(self._all, lambda each, key: each.node.labels.get(key))
        self._excluding: dict[str, _Groups[str]] = {}  # By the key of an anti-affinity, then by its value.
        # Of those that were seen. A flood of plain pods must not push out the few that have rules.
        self._plain, self._with_rules = _Queue(), _Queue()

    def of_pod(self, uid: str) -> Collection[Placement]:
        return self._by_pod[uid]

    def with_claim(self, claim: str) -> Collection[Placement]:
        return self._by_claim[claim]

    def in_domain(self, key: str, value: str) -> Collection[Placement]:
        return self._by_domain.find(key, value)

    def perhaps_selected(self, selector: PodSelector) -> Collection[Placement]:
        """All that it selects, and few others."""
        needed = (each for each in selector.matches if each.operator == "In" and len(each.values) == 1)
        found = (self._by_label.find(each.key, each.values[0]) for each in islice(needed, _MOST_LOOKUPS))
        return min(found, key=len, default=self._all)

    def excluding_from(self, node: Node) -> Iterator[Placement]:
        """Those with an anti-affinity that reaches the node."""
        for key, groups in self._excluding.items():
            if key in node.labels:
                yield from groups[node.labels[key]]

    def add(self, placement: Placement) -> None:
        self._all[placement] = None
        self._index(placement, True)

    def remove(self, placement: Placement) -> None:
        del self._all[placement]
        self._index(placement, False)
        queue = self._queue(placement)
        queue.bytes -= queue.sizes.pop(placement, 0)

    def see(self, placement: Placement, time: float) -> None:
        """The watch shows its pod on its node."""
        placement.seen_at, pod, queue = time, placement.pod, self._queue(placement)
        size = 1000 + 60 * len(pod.labels) + 300 * len(pod.claims) + (pod.terms.size if pod.terms else 0)
        queue.sizes[placement] = size
        queue.bytes += size
        while queue.bytes > _MOST_BYTES:
            self.remove(next(iter(queue.sizes)))

    def forget_old(self, time: float) -> None:
        for queue in (self._plain, self._with_rules):
            while queue.sizes and (oldest := next(iter(queue.sizes))).seen_at < time - KEPT_FOR:
                self.remove(oldest)

    def _queue(self, placement: Placement) -> _Queue:
        pod = placement.pod
        return self._plain if pod.terms is NO_TERMS and not pod.claims else self._with_rules

    def _index(self, placement: Placement, present: bool) -> None:
        pod, domains = placement.pod, placement.node.labels
        self._by_pod.update(pod.uid, placement, present)
        self._by_label.update(placement, present)
        self._by_domain.update(placement, present)
        for claim in pod.claims:
            self._by_claim.update(claim, placement, present)
        for term in pod.terms.anti_affinity if pod.terms else ():
            groups = self._excluding.setdefault(term.topology_key, _Groups())
            groups.update(domains.get(term.topology_key), placement, present)
            if not any(True for _ in groups):
                del self._excluding[term.topology_key]
