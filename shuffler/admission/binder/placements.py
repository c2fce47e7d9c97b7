"""The binds that a scheduler may not have seen yet: those on their way, and those that landed lately.

Only these keep their pod's labels and terms. Of older binds, every scheduler knows as much as we do.
"""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from shuffler.admission.values import NO_TERMS, Node, Pod, PodSelector
from shuffler.runtime.index import Index

KEPT_FOR = 900.0  # Between choosing a node and binding, kube-scheduler waits at most this long at Permit.
_MOST_BYTES = 8 * 2**20  # For each of the two queues.
_MOST_INDEXES = 32
_MOST_LOOKUPS = 3  # For one selector. Each may have to build an index.


@dataclass(slots=True, eq=False)
class Placement:
    """A pod on a node. It is a reservation until the watch shows it there."""

    pod: Pod
    node: Node
    caller: str = ""  # Empty if the bind did not pass this replica.
    admitted_at: float = -math.inf
    seen_at: float = math.inf


class _Queue:
    def __init__(self) -> None:
        self.sizes = OrderedDict[Placement, int]()  # The oldest first.
        self.bytes = 0


class Placements:
    def __init__(self) -> None:
        self._all: dict[Placement, None] = {}
        self._by_pod = Index[str, Placement]()  # By UID.
        self._by_claim = Index[str, Placement]()
        self._excluding = Index[tuple[str, str], Placement]()  # By the domains of their anti-affinities.
        # By the value of a label, of the pod or of its node. The label that was asked about last comes last.
        self._by_label = OrderedDict[tuple[str, bool], Index[str, Placement]]()
        # Of those that were seen. A flood of plain pods must not push out the few that have rules.
        self._plain, self._with_rules = _Queue(), _Queue()

    def of_pod(self, uid: str) -> Collection[Placement]:
        return self._by_pod.of(uid)

    def with_claim(self, claim: str) -> Collection[Placement]:
        return self._by_claim.of(claim)

    def in_domain(self, key: str, value: str) -> Collection[Placement]:
        return self._labelled(key, value, of_node=True)

    def perhaps_selected(self, selector: PodSelector) -> Collection[Placement]:
        """All that it selects, and few others."""
        needed = (each for each in selector.matches if each.operator == "In" and len(each.values) == 1)
        found = (self._labelled(each.key, each.values[0]) for each in islice(needed, _MOST_LOOKUPS))
        return min(found, key=len, default=self._all)

    def excluding_from(self, node: Node) -> Iterator[Placement]:
        """Those with an anti-affinity that reaches the node."""
        for domain in node.labels.items() if self._excluding else ():
            yield from self._excluding.of(domain)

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

    def _labelled(self, key: str, value: str, *, of_node: bool = False) -> Collection[Placement]:
        """A label is indexed from the first time that it is asked about."""
        if (label := (key, of_node)) not in self._by_label:
            if len(self._by_label) == _MOST_INDEXES:
                self._by_label.popitem(last=False)
            index = self._by_label[label] = Index()
            for each in self._all:
                if (found := (each.node if of_node else each.pod).labels.get(key)) is not None:
                    index.set(found, each, True)
        self._by_label.move_to_end(label)
        return self._by_label[label].of(value)

    def _index(self, placement: Placement, present: bool) -> None:
        pod, node = placement.pod, placement.node
        self._by_pod.set(pod.uid, placement, present)
        for (key, of_node), index in self._by_label.items():
            if (value := (node if of_node else pod).labels.get(key)) is not None:
                index.set(value, placement, present)
        for claim in pod.claims:
            self._by_claim.set(claim, placement, present)
        for term in pod.terms.anti_affinity if pod.terms else ():
            if (domain := node.labels.get(term.topology_key)) is not None:
                self._excluding.set((term.topology_key, domain), placement, present)
