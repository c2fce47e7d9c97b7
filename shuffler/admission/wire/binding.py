"""Pods, cut down to what the binder judges by.

Labels and terms stay undecoded unless they are needed, which for most bound pods is never.
"""

from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType

import msgspec
from msgspec import Raw, Struct

from shuffler.admission.values import (
    NO_TERMS,
    AffinityTerm,
    Key,
    Match,
    Needs,
    Pod,
    PodSelector,
    Requests,
    Spread,
    Terms,
    Toleration,
    Waiter,
    selects,
)
from shuffler.admission.wire.requests import ContainersBody, ResizeBody, needs
from shuffler.admission.wire.routing import (
    PORTS_KEY,
    default_spread_key,
    main_requests,
    named_key,
    topology_key,
)
from shuffler.admission.wire.selectors import (
    AffinityBody,
    NodeAffinityBody,
    PodAffinityBody,
    SpreadBody,
    equal_to,
    node_selectors,
)
from shuffler.api import keys
from shuffler.api.objects import ApiObject
from shuffler.api.pods import DEFAULT_SCHEDULER, Rule
from shuffler.api.selector import LONGEST_NAME
from shuffler.kube import wire
from shuffler.kube.pods import Owner, Volume, has_condition, volume_claims
from shuffler.kube.resources import Resource
from shuffler.runtime.cache import Interned, one_copy

MOST_BYTES = 16 * 2**10  # Of a pod's labels and terms together, as JSON.
_MOST_RESOURCES, _MOST_PORTS, _MOST_CLAIMS = 64, 1024, 128

# An earlier kube-scheduler may overlook a sidecar's host ports, and would choose the refused node for ever.
_SIDECAR_PORTS = 34
_ABSENT = Raw(b"")
_NOTHING: Mapping[str, str] = MappingProxyType({})  # A struct's default would be a new dict for each pod.
_node_names = Interned(4 * 2**20)


class _Metadata(Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: Raw = _ABSENT
    annotations: Raw = _ABSENT
    owner_references: Raw = _ABSENT
    deletion_timestamp: str | None = None


class _Affinity(Struct, rename="camel", frozen=True, gc=False):
    node_affinity: Raw = _ABSENT
    pod_affinity: Raw = _ABSENT
    pod_anti_affinity: Raw = _ABSENT


class _Gate(Struct, gc=False):
    """Only its presence matters."""


class _Spec(ContainersBody, rename="camel"):
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    priority: int = 0
    scheduling_gates: tuple[_Gate, ...] = ()
    volumes: tuple[Volume, ...] = ()
    affinity: _Affinity = _Affinity()
    topology_spread_constraints: Raw = _ABSENT
    node_selector: Raw = _ABSENT
    tolerations: Raw = _ABSENT
    scheduling_group: dict[str, object] | None = None
    workload_ref: dict[str, object] | None = None


class _Status(ResizeBody, rename="camel"):
    phase: str = ""
    nominated_node_name: str = ""


class _Body(wire.Partial):
    metadata: _Metadata  # type: ignore[assignment]
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


_labels = msgspec.json.Decoder(dict[str, str] | None)
_pod_affinity = msgspec.json.Decoder(PodAffinityBody | None)
_node_affinity = msgspec.json.Decoder(NodeAffinityBody | None)
_spreads = msgspec.json.Decoder(tuple[SpreadBody, ...] | None)
_tolerations = msgspec.json.Decoder(tuple[Toleration, ...] | None)
_owners = msgspec.json.Decoder(tuple[Owner, ...] | None)
_NULL = b"null"


def binder_pods(
    minor: Callable[[], int | None], *, whole: bool = False, lately: Callable[[], str] = str
) -> Resource[Pod]:
    """`minor` gives the cluster's version. If `whole`, bound pods keep their labels and terms too.

    So do those that were bound after the time that `lately` gives, if it gives one.
    """
    return Resource("v1", "Pod", "pods", _Body, lambda body: _to_pod(body, minor(), whole, lately()))


def _to_pod(body: _Body, minor: int | None, whole: bool, lately: str) -> Pod:
    metadata, spec, status = body.metadata, body.spec, body.status
    identity = f"{metadata.namespace}/{metadata.name}", metadata.uid, metadata.resource_version
    if (metadata.deletion_timestamp and not spec.node_name) or status.phase in ("Succeeded", "Failed"):
        return Pod(*identity, _NOTHING, _NOTHING)
    requests, ports = needs(spec, status, minor)
    waiter = None if spec.node_name else _to_waiter(body, requests, has_ports=bool(ports))
    if waiter and spec.scheduling_gates:
        return Pod(*identity, _NOTHING, _NOTHING, waiter=waiter)
    recent = bool(lately and spec.node_name) and any(
        each.type == "PodScheduled" and (each.last_transition_time or "") > lately
        for each in status.conditions
    )
    whole = whole or recent or not spec.node_name
    labels, terms = _read_terms(metadata, spec) if whole or spec.topology_spread_constraints else (None, None)
    counted_by: tuple[PodSelector, ...] = ()
    if labels and terms and terms.spreads and not metadata.deletion_timestamp:
        selectors = dict.fromkeys(each.pods for each in terms.spreads)
        counted_by = tuple(each for each in selectors if each and selects(each.matches, labels))
    if ports and spec.init_containers and (minor or 0) < _SIDECAR_PORTS:
        _, ports = needs(ContainersBody(spec.containers), ResizeBody(), minor)
    claims = [*volume_claims(metadata.name, spec.volumes)]
    if len(requests) > _MOST_RESOURCES or len(ports) > _MOST_PORTS or len(claims) > _MOST_CLAIMS:
        native_first = sorted(requests, key=lambda each: "/" in each[0])
        requests, ports, terms = tuple(native_first[:_MOST_RESOURCES]), ports[:_MOST_PORTS], None
    return Pod(
        *identity,
        wire.shared(labels) if whole else _NOTHING,
        _NOTHING,
        _node_names[spec.node_name],
        one_copy(Needs(spec.scheduler_name[:LONGEST_NAME], spec.priority, requests, ports, counted_by)),
        tuple(f"{metadata.namespace}/{claim[:LONGEST_NAME]}" for claim in claims[:_MOST_CLAIMS]),
        terms if whole else NO_TERMS,
        "" if spec.node_name else status.nominated_node_name[:LONGEST_NAME],
        recent,
        waiter,
    )


def _to_waiter(body: _Body, requests: Requests, *, has_ports: bool) -> Waiter:
    status, name = body.status, body.spec.scheduler_name[:LONGEST_NAME]
    unschedulable = has_condition(status.conditions, "PodScheduled", "False", "Unschedulable")
    parked = body.spec.scheduling_gates or (unschedulable and not status.nominated_node_name)
    counted = () if parked else main_requests(requests)
    return one_copy(Waiter(name, _read_key(body.metadata, body.spec, has_ports=has_ports), counted))


def _read_key(metadata: _Metadata, spec: _Spec, *, has_ports: bool) -> Key | None:
    """The one that the router gave the pod, or would have given it."""
    namespace, spreads = metadata.namespace, spec.topology_spread_constraints
    labels, annotations = (
        _labels.decode(raw or _NULL) or {} for raw in (metadata.labels, metadata.annotations)
    )
    key = named_key(namespace, labels, annotations, spec.scheduling_group or spec.workload_ref)
    # DaemonSets' pods wait at the cluster's own scheduler, some for ever. No other workload may follow them.
    apart = spec.scheduler_name == DEFAULT_SCHEDULER
    if has_ports and not key:
        return None if apart else PORTS_KEY
    rules = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    if not key and 0 < sum(map(len, (*rules, spreads))) <= MOST_BYTES:
        affinity = AffinityBody(None, *(_pod_affinity.decode(raw or _NULL) for raw in rules))
        key = topology_key(namespace, labels, affinity, _spreads.decode(spreads or _NULL) or ())
    if key or spreads or apart or annotations.get(keys.ROUTED_BY, Rule.TOPOLOGY) != Rule.TOPOLOGY:
        return key
    return default_spread_key(namespace, _owners.decode(metadata.owner_references or _NULL) or ())


def _read_terms(metadata: _Metadata, spec: _Spec) -> tuple[dict[str, str] | None, Terms | None]:
    """The pod's labels and terms, or neither if they are too large."""
    affinity, spreads = spec.affinity, spec.topology_spread_constraints
    size = len(affinity.pod_affinity) + len(affinity.pod_anti_affinity)
    if spreads:
        size += len(spreads) + len(spec.node_selector) + len(affinity.node_affinity) + len(spec.tolerations)
    if size + len(metadata.labels) > MOST_BYTES:
        return None, None
    labels = _labels.decode(metadata.labels or _NULL) or {}
    if not size:
        return labels, NO_TERMS
    required = (
        tuple(_affinity_terms(metadata.namespace, affinity.pod_anti_affinity)),
        tuple(_affinity_terms(metadata.namespace, affinity.pod_affinity)),
        tuple(_hard_spreads(metadata.namespace, labels, spec)),
    )
    return labels, one_copy(Terms(*required, size)) if any(required) else NO_TERMS


def _affinity_terms(namespace: str, raw: Raw) -> Iterator[AffinityTerm]:
    """The API server has merged their `matchLabelKeys` into their selectors."""
    rules = _pod_affinity.decode(raw or _NULL)
    for term in rules.required if rules else ():
        if term.label_selector:
            selected = term.namespace_selector.read() if term.namespace_selector else None
            listed = term.namespaces or ((namespace,) if selected is None else ())
            yield AffinityTerm(term.topology_key, PodSelector(term.label_selector.read(), listed, selected))


def _hard_spreads(namespace: str, labels: Mapping[str, str], spec: _Spec) -> Iterator[Spread]:
    every = _spreads.decode(spec.topology_spread_constraints or _NULL) or ()
    if not (hard := [each for each in every if each.when_unsatisfiable == "DoNotSchedule"]):
        return
    affinity = AffinityBody(_node_affinity.decode(spec.affinity.node_affinity or _NULL))
    selectors = tuple(node_selectors(_labels.decode(spec.node_selector or _NULL) or {}, affinity))
    tolerations = _tolerations.decode(spec.tolerations or _NULL) or ()
    for each in hard:
        own = equal_to({key: labels[key] for key in each.match_label_keys if key in labels})
        matches = {*each.label_selector.read(), *own} if each.label_selector else set[Match]()
        ordered = tuple(sorted(matches, key=msgspec.structs.astuple))
        yield Spread(
            each.topology_key,
            PodSelector(ordered, (namespace,)) if ordered else None,  # An empty selector counts no pod.
            each.max_skew,
            each.min_domains,
            selectors if each.node_affinity_policy == "Honor" else (),
            tolerations if each.node_taints_policy == "Honor" else None,
        )


def _to_namespace(body: wire.Partial) -> ApiObject:
    metadata = body.metadata
    return ApiObject(metadata.name, metadata.uid, metadata.resource_version, wire.shared(metadata.labels))


NAMESPACES = Resource("v1", "Namespace", "namespaces", wire.Partial, _to_namespace)
