"""Pods, cut down to what the binder judges by."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from shuffler.admission.values import (
    NO_TERMS,
    PORTS_KEY,
    AffinityTerm,
    Needs,
    Pod,
    PodSelector,
    Requests,
    Spread,
    Terms,
    Waiter,
)
from shuffler.admission.wire.pods import Spec, Status, Term
from shuffler.admission.wire.requests import needs
from shuffler.admission.wire.routing import default_spread_key, key_of, main_requests
from shuffler.api import keys
from shuffler.api.objects import ApiObject
from shuffler.api.pods import DEFAULT_SCHEDULER, Rule
from shuffler.api.selector import LONGEST_NAME, selects
from shuffler.kube import wire
from shuffler.kube.pods import NOTHING, Body
from shuffler.kube.resources import Resource
from shuffler.runtime.cache import Interned, one_copy

_MOST_BYTES = 16 * 2**10  # Of a pod's labels and terms together, as JSON.
_MOST_RESOURCES, _MOST_PORTS, _MOST_CLAIMS = 64, 1024, 128

_node_names = Interned(4 * 2**20)


class _Body(Body):
    spec: Spec = msgspec.field(default_factory=Spec)
    status: Status = msgspec.field(default_factory=Status)


def binder_pods(
    minor: Callable[[], int | None], *, whole: bool = False, lately: Callable[[], str] = str
) -> Resource[Pod]:
    """`minor` gives the cluster's version. If `whole`, bound pods keep their labels and terms too.

    So do those that were bound after the time that `lately` gives, if it gives one.
    """
    return Resource("v1", "Pod", "pods", _Body, lambda body: _to_pod(body, minor(), whole, lately()))


def _to_pod(body: _Body, minor: int | None, whole: bool, lately: str) -> Pod:
    metadata, spec, status = body.metadata, body.spec, body.status
    if body.over:
        return Pod(*metadata.reference, NOTHING, NOTHING)
    requests, ports = needs(spec, status, minor)
    waiter = None if spec.node_name else _to_waiter(body, requests)
    if waiter and spec.scheduling_gates:
        return Pod(*metadata.reference, NOTHING, NOTHING, waiter=waiter)
    recent = bool(lately and spec.node_name) and _scheduled_at(status) > lately
    whole = whole or recent or not spec.node_name
    terms = _read_terms(metadata, spec) if whole or spec.hard_spreads else None
    labels = metadata.labels if terms else None
    counted_by: tuple[PodSelector, ...] = ()
    if labels and terms and terms.spreads and not metadata.deletion_timestamp:
        selectors = dict.fromkeys(each.pods for each in terms.spreads)
        counted_by = tuple(each for each in selectors if each and selects(each.matches, labels))
    claims = tuple(body.volume_claims())
    if len(requests) > _MOST_RESOURCES or len(ports) > _MOST_PORTS or len(claims) > _MOST_CLAIMS:
        requests, ports, terms = requests[:_MOST_RESOURCES], ports[:_MOST_PORTS], None
    return Pod(
        *metadata.reference,
        wire.shared(labels) if whole else NOTHING,
        NOTHING,
        _node_names[spec.node_name],
        one_copy(Needs(spec.scheduler_name[:LONGEST_NAME], spec.priority, requests, ports, counted_by)),
        claims[:_MOST_CLAIMS],
        terms if whole else NO_TERMS,
        "" if spec.node_name else status.nominated_node_name[:LONGEST_NAME],
        recent,
        waiter,
    )


def _scheduled_at(status: Status) -> str:
    """Whatever the condition says: a scheduler that lost the answer to its bind marks the pod as failed."""
    for each in status.conditions:
        if each.type == "PodScheduled":
            return each.last_transition_time or ""
    return ""


def _to_waiter(body: _Body, requests: Requests) -> Waiter:
    """With the key that the router gave the pod, or would have given it."""
    metadata, spec, status = body.metadata, body.spec, body.status
    spreads = spec.topology_spread_constraints
    small = _size(spec.together, spec.apart, spreads) <= _MOST_BYTES
    key = key_of(metadata.namespace, metadata, spec, by_terms=small)
    rule = (metadata.annotations or {}).get(keys.ROUTED_BY)
    if spec.scheduler_name == DEFAULT_SCHEDULER:
        # DaemonSets' pods wait at the cluster's own scheduler, some for ever. No other workload may follow.
        key = None if key is PORTS_KEY else key
    elif not (key or spreads) and rule in (None, Rule.TOPOLOGY):
        key = default_spread_key(metadata.namespace, metadata.owner_references)
    stuck = status.mark.reason == "Unschedulable" and not status.nominated_node_name
    counted = () if spec.scheduling_gates else main_requests(requests)
    name, selectors = spec.scheduler_name[:LONGEST_NAME], hash(spec.node_selectors())
    return one_copy(Waiter(name, key, counted, rule == Rule.DEVICES, selectors, stuck))


def _read_terms(metadata: wire.Metadata, spec: Spec) -> Terms | None:
    """None if they and the labels are too large."""
    size = _size(spec.together, spec.apart)
    if hard := spec.hard_spreads:
        size += _size(hard, spec.node_selector, spec.affinity.node_affinity.required, spec.tolerations)
    if size + _size(metadata.labels) > _MOST_BYTES:
        return None
    if not size:
        return NO_TERMS
    required = (
        tuple(_affinity_terms(metadata.namespace, spec.apart)),
        tuple(_affinity_terms(metadata.namespace, spec.together)),
        tuple(_spreads(metadata.namespace, metadata.labels or {}, spec)) if hard else (),
    )
    return one_copy(Terms(*required, size)) if any(required) else NO_TERMS


def _size(*parts: object) -> int:
    return sum(len(msgspec.json.encode(part)) for part in parts if part)


def _affinity_terms(namespace: str, terms: Sequence[Term]) -> Iterator[AffinityTerm]:
    """The API server has merged their `matchLabelKeys` into their selectors."""
    for term in terms:
        if term.label_selector:
            selected = term.namespace_selector.read() if term.namespace_selector else None
            listed = term.namespaces or ((namespace,) if selected is None else ())
            yield AffinityTerm(term.topology_key, PodSelector(term.label_selector.read(), listed, selected))


def _spreads(namespace: str, labels: Mapping[str, str], spec: Spec) -> Iterator[Spread]:
    selectors = spec.node_selectors()
    for each in spec.hard_spreads:
        matches = {*each.label_selector.read(), *each.own_matches(labels)} if each.label_selector else ()
        ordered = tuple(sorted(matches, key=msgspec.structs.astuple))
        yield Spread(
            each.topology_key,
            PodSelector(ordered, (namespace,)) if ordered else None,  # An empty selector counts no pod.
            each.max_skew,
            each.min_domains,
            selectors if each.node_affinity_policy == "Honor" else (),
            spec.tolerations if each.node_taints_policy == "Honor" else None,
        )


def _to_namespace(body: wire.Partial) -> ApiObject:
    return ApiObject(*body.metadata.reference, wire.shared(body.metadata.labels))


NAMESPACES = Resource("v1", "Namespace", "namespaces", wire.Partial, _to_namespace)
