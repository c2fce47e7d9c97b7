"""Pods, as a footprint if they are bound and as a workload if not."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice
from types import MappingProxyType

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict, replace

from shuffler.api import keys
from shuffler.api.routing import DEFAULT_SCHEDULER, MIRROR
from shuffler.api.scheduling import (
    Footprint,
    HostPort,
    PodDetails,
    PodSummary,
    Requests,
    Toleration,
    Unbound,
    Workload,
)
from shuffler.api.selector import LONGEST_NAME
from shuffler.kube import wire
from shuffler.kube.pods import PodCondition, Volume, has_condition, volume_claims
from shuffler.kube.resources import Resource
from shuffler.kube.scheduling.requests import ContainersBody, ResizeBody, needs
from shuffler.kube.scheduling.selectors import (
    UNKEPT_LABELS,
    AffinityBody,
    SpreadBody,
    node_selectors,
    pod_terms,
)
from shuffler.runtime.cache import Cache, Interned, one_copy

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"  # A field selector.
MOST_CONDITIONS = 10_000  # Terms and values in the node selectors of a pod that is routed.
MOST_TERM_BYTES = 32 * 2**10  # Of one pod's selectors, affinity, spreads and tolerations together, as JSON.
MOST_LABELS = 64  # That are kept of a bound pod.

_GANG_KEYS = (  # Labels or annotations.
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "kueue.x-k8s.io/pod-group-name",
    "godel.bytedance.com/pod-group-name",
)
_NOTHING: Mapping[str, str] = MappingProxyType({})  # A struct's default would be a new dict for each pod.

_REFUSAL = 'binder.nodeshuffler.io" denied the request: '  # The API server's words, after a webhook's name.
_NULL = Raw(b"null")
_LABEL_BYTES = 160  # A pair and two strings, without their text.

_node_names = Interned(4 * 2**20)
_labels = Cache[tuple[str, str], tuple[str, str]](4 * 2**20)
_node_selector = msgspec.json.Decoder(dict[str, str] | None)
_affinity = msgspec.json.Decoder(AffinityBody | None)
_tolerations = msgspec.json.Decoder(tuple[Toleration, ...] | None)
_spreads = msgspec.json.Decoder(tuple[SpreadBody, ...] | None)


class Owner(Struct, gc=False):
    kind: str = ""
    uid: str = ""
    controller: bool = False


class _Metadata(wire.Metadata, rename="camel", gc=False):
    owner_references: tuple[Owner, ...] = ()


class _Spec(ContainersBody, rename="camel"):
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    priority: int = 0
    preemption_policy: str = ""
    # These four are decoded only for an unbound pod, and once their size is known.
    node_selector: Raw = _NULL
    affinity: Raw = _NULL
    tolerations: Raw = _NULL
    topology_spread_constraints: Raw = _NULL
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[object, ...] = ()
    scheduling_gates: tuple[object, ...] = ()
    scheduling_group: dict[str, object] | None = None
    workload_ref: dict[str, object] | None = None


class _Status(ResizeBody, rename="camel"):
    phase: str = ""
    nominated_node_name: str = ""


class _Body(wire.Partial):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def pod_summaries(minor: Callable[[], int | None]) -> Resource[PodSummary]:
    """`minor` gives the cluster's version, which decides how a pod counts while it is being resized."""
    return Resource("v1", "Pod", "pods", _Body, lambda body: _to_summary(body, minor()))


def _to_summary(body: _Body, minor: int | None) -> PodSummary:
    metadata, spec, status = body.metadata, body.spec, body.status
    name = f"{metadata.namespace}/{metadata.name}"
    summary = partial(PodSummary, name, metadata.uid, metadata.resource_version, _NOTHING, _NOTHING)
    if status.phase in ("Succeeded", "Failed") or (metadata.deletion_timestamp and not spec.node_name):
        return summary()
    requests, ports = needs(spec, status, minor)
    if spec.node_name:
        footprint = Footprint(
            metadata.namespace, _kept(metadata.labels or {}), spec.priority, requests, ports
        )
        return summary(node=_node_names[spec.node_name], footprint=one_copy(footprint))
    unbound = Unbound(
        one_copy(_workload(metadata, spec, requests, ports)),
        metadata.creation_timestamp or "",
        tuple(f"{metadata.namespace}/{claim}" for claim in volume_claims(metadata.name, spec.volumes)),
        bool(spec.scheduling_gates),
        has_condition(status.conditions, "PodScheduled", "False", "Unschedulable"),
        status.nominated_node_name,
        any(map(_is_refusal, status.conditions)),
    )
    return summary(unbound=unbound)


def _is_refusal(condition: PodCondition) -> bool:
    failed = condition.type == "PodScheduled" and condition.reason == "SchedulerError"
    return failed and _REFUSAL in condition.message


def _kept(labels: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Pods that differ in one label still share the others."""
    pairs = islice((pair for pair in labels.items() if pair[0] not in UNKEPT_LABELS), MOST_LABELS)
    return tuple(
        _labels.get(pair) or _labels.put(pair, pair, _LABEL_BYTES + len(pair[0]) + len(pair[1]))
        for pair in pairs
    )


def _to_details(body: _Body) -> PodDetails:
    message = next((each.message for each in body.status.conditions if each.type == "PodScheduled"), "")
    summary = replace(_to_summary(body, None), node=body.spec.node_name)
    return PodDetails(**asdict(summary), scheduler_name=body.spec.scheduler_name, message=message)


def gang_of(labels: Mapping[str, str], annotations: Mapping[str, str], reference: object) -> str:
    """`reference` is Kubernetes' own field for a gang."""
    names = (each.get(key) for key in _GANG_KEYS for each in (labels, annotations))
    return str(reference or next(filter(None, names), ""))


def pod_is_exempt(
    scheduler_name: str,
    namespace: str,
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    owners: tuple[Owner, ...],
) -> bool:
    """From routing. The webhook's configuration says the same, so that these never wait for the router."""
    if labels.get(keys.ROUTE) == "false":
        return True
    return scheduler_name == DEFAULT_SCHEDULER and (
        namespace == "kube-system" or MIRROR in annotations or any(o.kind == "DaemonSet" for o in owners)
    )


def _workload(metadata: _Metadata, spec: _Spec, requests: Requests, ports: tuple[HostPort, ...]) -> Workload:
    labels, annotations = metadata.labels or {}, metadata.annotations or {}
    gang = gang_of(labels, annotations, spec.scheduling_group or spec.workload_ref)
    owners = metadata.owner_references
    workload = Workload(
        metadata.namespace,
        spec.scheduler_name,
        requests,
        spec.priority,
        spec.preemption_policy != "Never",
        ports,
        gang=f"{metadata.namespace} {gang}"[:1000] if gang else "",
        controller=next((owner.uid for owner in owners if owner.controller), ""),
        routed_from=annotations.get(keys.ROUTED_FROM, "")[:LONGEST_NAME],
        exempt=pod_is_exempt(spec.scheduler_name, metadata.namespace, labels, annotations, owners),
    )
    spreads = spec.topology_spread_constraints
    if sum(map(len, (spec.node_selector, spec.affinity, spec.tolerations, spreads))) > MOST_TERM_BYTES:
        return replace(workload, problem=f"its terms and tolerations take over {MOST_TERM_BYTES >> 10} KiB")
    affinity = _affinity.decode(spec.affinity)
    terms = list(pod_terms(metadata.namespace, labels, affinity, _spreads.decode(spreads) or ()))
    return replace(
        workload,
        selectors=tuple(node_selectors(_node_selector.decode(spec.node_selector) or {}, affinity)),
        tolerations=_tolerations.decode(spec.tolerations) or (),
        terms=tuple(filter(None, terms)),
        opaque=bool(spec.resource_claims) or None in terms,
    )


POD_SUMMARIES = pod_summaries(lambda: None)  # For a reader that sums no requests.
POD_DETAILS = Resource("v1", "Pod", "pods", _Body, _to_details)
