"""Guesses which nodes suit a pod's affinity to other pods, and its spread. Only its scheduler knows."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_

from shuffler.api.scheduling import Footprint, PodTerm, Relation, Workload, selects
from shuffler.planning.loans.snapshot import NodeState
from shuffler.planning.node_index import NodeIndex
from shuffler.planning.node_sets import NodeSet

# Comparisons of labels. A term that would take more, alone or after those before it, gives no hint.
_MOST_FOR_TERM = 200_000
_MOST_FOR_PLAN = 1_000_000


class _Domains:
    """How many pods one term selects in each domain, such as a zone."""

    def __init__(self, index: NodeIndex, key: str, counts: Mapping[tuple[str, float], int]) -> None:
        """`counts` are by domain and priority."""
        self._index, self._key = index, key
        self._counts = Counter[str]()
        self.levels = defaultdict[int, NodeSet](int, {0: index.with_key(key)})  # Nodes, by that count.
        self._planned = Counter[str]()
        self._held = defaultdict[float, NodeSet](int)  # By the priority of a pod in the node's domain.
        for (domain, priority), count in counts.items():
            self._add(domain, count)
            self._held[priority] |= index.labelled(key, domain)

    @property
    def occupied(self) -> NodeSet:
        return self._index.with_key(self._key) & ~self.levels[0]

    def held_against(self, workload: Workload) -> NodeSet:
        """What stays occupied even if it preempts."""
        least = workload.priority if workload.preempts else -math.inf
        return reduce(or_, (nodes for priority, nodes in self._held.items() if priority >= least), 0)

    def reserve(self, domain: str, count: int) -> None:
        """No pod of a plan preempts another."""
        self._add(domain, count)
        self._planned[domain] += count
        nodes, held = self._index.labelled(self._key, domain), self._held[math.inf]
        self._held[math.inf] = held | nodes if self._planned[domain] else held & ~nodes

    def _add(self, domain: str, count: int) -> None:
        nodes = self._index.labelled(self._key, domain)
        self.levels[self._counts[domain]] &= ~nodes
        self._counts[domain] += count
        self.levels[self._counts[domain]] |= nodes

    def emptiest(self, among: NodeSet) -> NodeSet:
        return next(filter(None, (among & self.levels[count] for count in sorted(self.levels))), among)


class Topology:
    def __init__(self, nodes: Sequence[NodeState], index: NodeIndex) -> None:
        self._nodes = nodes
        self._index = index
        self._domains: dict[PodTerm, _Domains | None] = {}
        self._work = 0

    def possible(self, workload: Workload, among: NodeSet) -> NodeSet:
        """Leaves out only what the scheduler is sure to refuse."""
        for term, domains in self._terms(workload) if among else ():
            if term.relation is Relation.ANTI_AFFINITY:
                among &= ~domains.held_against(workload)
            elif term.relation is Relation.AFFINITY and not (term.selects_itself or workload.gang):
                among &= domains.occupied  # Otherwise the pod to be near may be bound together with it.
            else:
                among &= self._index.with_key(term.topology_key)
        return among

    def likeliest(self, workload: Workload, among: NodeSet) -> NodeSet:
        for term, domains in self._terms(workload):
            if term.relation is Relation.SPREAD:
                among = domains.emptiest(among)
            elif term.relation is Relation.AFFINITY:
                among = among & domains.occupied or among
            else:
                among = among & ~domains.occupied or among
        return among

    def reserve(self, number: int, workload: Workload, count: int = 1) -> None:
        for term, domains in self._terms(workload):
            domain = self._nodes[number].node.labels.get(term.topology_key)
            if term.selects_itself and domain is not None:
                domains.reserve(domain, count)

    def _terms(self, workload: Workload) -> Iterator[tuple[PodTerm, _Domains]]:
        for term in workload.terms:
            if term not in self._domains:
                self._domains[term] = self._count(term) if self._work < _MOST_FOR_PLAN else None
            if domains := self._domains[term]:
                yield term, domains

    def _count(self, term: PodTerm) -> _Domains | None:
        candidates, counts = self._candidates(term), Counter[tuple[str, float]]()
        if (work := len(candidates) * sum(1 + len(each.values) for each in term.selector)) > _MOST_FOR_TERM:
            return None
        self._work += work + len(candidates)
        namespaces = set(term.namespaces)
        for pod in candidates:
            if (not namespaces or pod.namespace in namespaces) and selects(term.selector, dict(pod.labels)):
                self._work += len(self._places[pod])
                for each in self._places[pod]:
                    if (domain := each.node.labels.get(term.topology_key)) is not None:
                        counts[domain, pod.priority] += each.usage.pods[pod]
        return _Domains(self._index, term.topology_key, counts)

    def _candidates(self, term: PodTerm) -> Collection[Footprint]:
        """A superset of what the term selects."""
        by_match = [
            [self._labelled.get((match.key, value), []) for value in set(match.values)]
            for match in term.selector
            if match.operator == "In"
        ]
        if not by_match:
            return self._places
        return [pod for pods in min(by_match, key=lambda lists: sum(map(len, lists))) for pod in pods]

    @cached_property
    def _places(self) -> Mapping[Footprint, list[NodeState]]:
        places = defaultdict[Footprint, list[NodeState]](list)
        for each in self._nodes:
            for pod in each.usage.pods:
                places[pod].append(each)
        return places

    @cached_property
    def _labelled(self) -> Mapping[tuple[str, str], list[Footprint]]:
        labelled = defaultdict[tuple[str, str], list[Footprint]](list)
        for pod in self._places:
            for label in pod.labels:
                labelled[label].append(pod)
        return labelled
