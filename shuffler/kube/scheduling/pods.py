"""Pods, as a footprint if they are bound and as a workload if not."""

from collections.abc import Mapping
from functools import partial
from types import MappingProxyType

import msgspec
from msgspec import Struct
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
from shuffler.kube import wire
from shuffler.kube.pods import Volume, has_condition, volume_claims
from shuffler.kube.resources import Resource
from shuffler.kube.scheduling.requests import ContainersBody, ResizeBody, needs
from shuffler.kube.scheduling.selectors import (
    UNKEPT_LABELS,
    AffinityBody,
    SpreadBody,
    node_selectors,
    pod_terms,
)
from shuffler.runtime.cache import Interned, one_copy

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"  # A field selector.
MOST_CONDITIONS = 10_000  # Terms, values and tolerations of one pod, together.

_GANG_KEYS = (  # Labels or annotations.
    "scheduling.x-k8s.io/pod-group",
    "pod-group.scheduling.sigs.k8s.io/name",
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "kueue.x-k8s.io/pod-group-name",
    "godel.bytedance.com/pod-group-name",
)
_NOTHING: Mapping[str, str] = MappingProxyType({})  # A struct's default would be a new dict for each pod.

_node_names = Interned(4 * 2**20)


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
    node_selector: dict[str, str] | None = None
    affinity: AffinityBody | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadBody, ...] = ()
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


def _to_summary(body: _Body) -> PodSummary:
    metadata, spec, status = body.metadata, body.spec, body.status
    name = f"{metadata.namespace}/{metadata.name}"
    summary = partial(PodSummary, name, metadata.uid, metadata.resource_version, _NOTHING, _NOTHING)
    if status.phase in ("Succeeded", "Failed") or (metadata.deletion_timestamp and not spec.node_name):
        return summary()
    requests, ports = needs(spec, status, None)
    if spec.node_name:
        labels = metadata.labels or {}
        if not UNKEPT_LABELS.isdisjoint(labels):
            labels = {key: value for key, value in labels.items() if key not in UNKEPT_LABELS}
        footprint = Footprint(metadata.namespace, tuple(labels.items()), spec.priority, requests, ports)
        return summary(node=_node_names[spec.node_name], footprint=one_copy(footprint))
    unbound = Unbound(
        one_copy(_workload(metadata, spec, requests, ports)),
        metadata.creation_timestamp or "",
        tuple(f"{metadata.namespace}/{claim}" for claim in volume_claims(metadata.name, spec.volumes)),
        bool(spec.scheduling_gates),
        has_condition(status.conditions, "PodScheduled", "False", "Unschedulable"),
        status.nominated_node_name,
    )
    return summary(unbound=unbound)


def _to_details(body: _Body) -> PodDetails:
    message = next((each.message for each in body.status.conditions if each.type == "PodScheduled"), "")
    summary = replace(_to_summary(body), node=body.spec.node_name)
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
        routed_from=annotations.get(keys.ROUTED_FROM, "")[:253],
        exempt=pod_is_exempt(spec.scheduler_name, metadata.namespace, labels, annotations, owners),
    )
    selectors = tuple(node_selectors(spec.node_selector or {}, spec.affinity))
    terms = list(pod_terms(metadata.namespace, labels, spec.affinity, spec.topology_spread_constraints))
    matches = [term for selector in selectors for term in selector] + [t.selector for t in terms if t]
    size = len(spec.tolerations) + len(terms) + sum(1 + len(m.values) for each in matches for m in each)
    if size > MOST_CONDITIONS:
        return replace(workload, problem=f"it has over {MOST_CONDITIONS:,} terms, values and tolerations")
    return replace(
        workload,
        selectors=selectors,
        tolerations=spec.tolerations,
        terms=tuple(filter(None, terms)),
        opaque=bool(spec.resource_claims) or None in terms,
    )


POD_SUMMARIES = Resource("v1", "Pod", "pods", _Body, _to_summary)
POD_DETAILS = Resource("v1", "Pod", "pods", _Body, _to_details)
