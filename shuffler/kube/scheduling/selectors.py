"""Node selectors, and the terms by which a pod refers to other pods."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from shuffler.api.scheduling import NODE_NAME, Match, NodeSelector, PodTerm, Relation, selects

# Each pod has its own value of these, so no two would share their labels if we kept them.
UNKEPT_LABELS = frozenset(
    [
        "statefulset.kubernetes.io/pod-name",
        "apps.kubernetes.io/pod-index",
        "batch.kubernetes.io/job-completion-index",
    ]
)
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_REQUIRED = {"required": "requiredDuringSchedulingIgnoredDuringExecution"}


class _NodeTerm(Struct, rename="camel"):
    match_expressions: tuple[Match, ...] = ()
    match_fields: tuple[Match, ...] = ()

    @property
    def can_match(self) -> bool:
        """Not if it asks nothing, or has a value that no label may have, as in `Gt -1`."""
        values = (value for match in self.match_expressions for value in match.values)
        return bool(self.match_expressions or self.match_fields) and all(map(_LABEL_VALUE.fullmatch, values))


class NodeSelectorBody(Struct, rename="camel"):
    node_selector_terms: list[_NodeTerm] | None = None

    def read(self, *, fields: bool = True) -> NodeSelector:
        """Without `fields`, the node's name is not compared."""
        return tuple(
            (
                *term.match_expressions,
                *(Match(NODE_NAME, f.operator, f.values) for f in term.match_fields if fields),
            )
            for term in self.node_selector_terms or ()
            if term.can_match
        )


class _LabelSelector(Struct, rename="camel"):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Match, ...] = ()

    def read(self) -> tuple[Match, ...]:
        return (*equal_to(self.match_labels), *self.match_expressions)


class AffinityTermBody(Struct, rename="camel"):
    topology_key: str = ""
    label_selector: _LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: _LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class NodeAffinityBody(Struct, rename=_REQUIRED):
    required: NodeSelectorBody | None = None


class PodAffinityBody(Struct, rename=_REQUIRED):
    required: tuple[AffinityTermBody, ...] = ()


class AffinityBody(Struct, rename="camel"):
    node_affinity: NodeAffinityBody | None = None
    pod_affinity: PodAffinityBody | None = None
    pod_anti_affinity: PodAffinityBody | None = None


class SpreadBody(Struct, rename="camel"):
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: _LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    max_skew: int = 1
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


def node_selectors(labels: Mapping[str, str], affinity: AffinityBody | None) -> Iterator[NodeSelector]:
    if labels:
        yield (equal_to(labels),)
    if affinity and affinity.node_affinity and affinity.node_affinity.required:
        yield affinity.node_affinity.required.read()


def pod_terms(
    namespace: str, labels: Mapping[str, str], affinity: AffinityBody | None, spreads: tuple[SpreadBody, ...]
) -> Iterator[PodTerm | None]:
    """None for a term that needs labels which we do not keep."""

    def term(
        relation: Relation, key: str, namespaces: tuple[str, ...], body: _LabelSelector | None, *also: Match
    ) -> PodTerm | None:
        selector = (*body.read(), *also) if body else ()
        if body is None or any(match.key in UNKEPT_LABELS for match in selector):
            return None
        itself = (not namespaces or namespace in namespaces) and selects(selector, labels)
        return PodTerm(relation, key, namespaces, selector, itself)

    both = (affinity.pod_affinity, affinity.pod_anti_affinity) if affinity else (None, None)
    for relation, rules in zip((Relation.AFFINITY, Relation.ANTI_AFFINITY), both, strict=True):
        for each in rules.required if rules else ():
            if each.namespace_selector in (None, _LabelSelector()):
                namespaces = () if each.namespace_selector else each.namespaces or (namespace,)
                yield term(relation, each.topology_key, namespaces, each.label_selector)
            else:
                yield None
    for spread in spreads:
        if spread.when_unsatisfiable == "DoNotSchedule":
            own = equal_to({key: labels[key] for key in spread.match_label_keys if key in labels})
            yield term(Relation.SPREAD, spread.topology_key, (namespace,), spread.label_selector, *own)


def equal_to(labels: Mapping[str, str]) -> tuple[Match, ...]:
    return tuple(Match(key, "In", (value,)) for key, value in labels.items())
