"""Guesses which nodes suit a pod's affinity to other pods, and its spread. Only its scheduler knows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from shuffler.api.scheduling import Footprint, PodTerm, Relation, Workload, selects
from shuffler.planning.loans.node_index import NodeIndex
from shuffler.planning.loans.node_sets import NodeSet
from shuffler.planning.loans.snapshot import NodeState

_MOST_WORK = 500_000  # Pods looked at for one plan. Any further term gives no hint.


class _Domains:
    """How many pods one term selects in each domain, such as a zone."""

    def __init__(self, index: NodeIndex, key: str, counts: Mapping[str, int]) -> None:
        self._index, self._key = index, key
        self._counts = Counter[str]()
        self.levels = defaultdict[int, NodeSet](int, {0: index.with_key(key)})  # Nodes, by that count.
        for domain, count in counts.items():
            self.add(domain, count)

    @property
    def occupied(self) -> NodeSet:
        return self._index.with_key(self._key) & ~self.levels[0]

    def add(self, domain: str, count: int) -> None:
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
        self._domains: dict[PodTerm, _Domains] = {}
        self._work = 0

    def possible(self, workload: Workload, among: NodeSet) -> NodeSet:
        """Leaves out only what the scheduler is sure to refuse."""
        for term, domains in self._terms(workload) if among else ():
            if term.relation is Relation.ANTI_AFFINITY:
                among &= ~domains.occupied
            elif term.relation is Relation.AFFINITY and not term.selects_itself:
                among &= domains.occupied
            else:
                among &= self._index.with_key(term.topology_key)
        return among

    def likeliest(self, workload: Workload, among: NodeSet) -> NodeSet:
        for term, domains in self._terms(workload):
            if term.relation is Relation.SPREAD:
                among = domains.emptiest(among)
            elif term.relation is Relation.AFFINITY:
                among = among & domains.occupied or among
        return among

    def reserve(self, number: int, workload: Workload, count: int = 1) -> None:
        for term, domains in self._terms(workload):
            domain = self._nodes[number].node.labels.get(term.topology_key)
            if term.selects_itself and domain is not None:
                domains.add(domain, count)

    def _terms(self, workload: Workload) -> Iterator[tuple[PodTerm, _Domains]]:
        for term in workload.terms:
            if term not in self._domains and self._work < _MOST_WORK:
                self._domains[term] = _Domains(self._index, term.topology_key, self._count(term))
            if term in self._domains:
                yield term, self._domains[term]

    def _count(self, term: PodTerm) -> Counter[str]:
        counts = Counter[str]()
        for pod in self._candidates(term):
            self._work += 1
            if pod.namespace in (term.namespaces or [pod.namespace]) and selects(
                term.selector, dict(pod.labels)
            ):
                self._work += len(self._places[pod])
                for each in self._places[pod]:
                    if (domain := each.node.labels.get(term.topology_key)) is not None:
                        counts[domain] += each.usage.pods[pod]
        return counts

    def _candidates(self, term: PodTerm) -> list[Footprint]:
        """A superset of what the term selects."""
        by_match = [
            [self._labelled.get((match.key, value), []) for value in set(match.values)]
            for match in term.selector
            if match.operator == "In"
        ]
        if not by_match:
            return list(self._places)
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
