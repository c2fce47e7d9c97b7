"""Node selectors, and the terms by which a pod refers to other pods."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from shuffler.admission.values import NODE_NAME, Match, NodeSelector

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

    def read(self) -> NodeSelector:
        return tuple(
            (*term.match_expressions, *(Match(NODE_NAME, f.operator, f.values) for f in term.match_fields))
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


def equal_to(labels: Mapping[str, str]) -> tuple[Match, ...]:
    return tuple(Match(key, "In", (value,)) for key, value in labels.items())
