"""Pods, cut down to what tells whether a scheduler may yet bind them, and where."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.pods import PodCondition, Volume, has_condition, volume_claims
from shuffler.kube.resources import Resource


class Pod(ApiObject, frozen=True, gc=False):
    namespace: str = ""
    scheduler_name: str = ""
    waiting: bool = False  # Unbound, and neither gated, terminating nor finished.
    # How the last failed attempt to schedule it ended. A pod keeps the mark during its next attempt.
    unschedulable: bool = False
    scheduler_error: bool = False
    nominated_node: str = ""
    in_pod_group: bool = False  # Of Kubernetes' own gang scheduling.
    volume_claims: tuple[str, ...] = ()  # Names, in its namespace. With those of generic ephemeral volumes.
    resource_claims: tuple[str | None, ...] = ()  # None: it has yet to be made from its template.


class _ResourceClaim(Struct, rename="camel"):
    """An entry of `spec.resourceClaims` or of `status.resourceClaimStatuses`."""

    name: str = ""
    resource_claim_name: str | None = None
    source: "_ResourceClaim | None" = None  # Kubernetes 1.30 has the claim's name in here.


class _Spec(Struct, rename="camel"):
    node_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: list[msgspec.Raw] | None = None
    volumes: list[Volume] | None = None
    resource_claims: list[_ResourceClaim] | None = None
    scheduling_group: dict[str, msgspec.Raw] | None = None
    workload_ref: dict[str, msgspec.Raw] | None = None  # The same, in Kubernetes 1.35.


class _Status(Struct, rename="camel"):
    phase: str = ""
    conditions: list[PodCondition] | None = None
    nominated_node_name: str = ""
    resource_claim_statuses: list[_ResourceClaim] | None = None


class _Body(wire.Partial):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _to_pod(body: _Body) -> Pod:
    metadata, spec, status = body.metadata, body.spec, body.status
    over = metadata.deletion_timestamp or status.phase in ("Succeeded", "Failed")
    conditions = status.conditions or ()
    return Pod(
        metadata.name,
        metadata.uid,
        metadata.resource_version,
        namespace=metadata.namespace,
        scheduler_name=spec.scheduler_name,
        waiting=not (spec.node_name or spec.scheduling_gates or over),
        unschedulable=has_condition(conditions, "PodScheduled", "False", "Unschedulable"),
        scheduler_error=has_condition(conditions, "PodScheduled", "False", "SchedulerError"),
        nominated_node=status.nominated_node_name,
        in_pod_group=bool(spec.scheduling_group or spec.workload_ref),
        volume_claims=tuple(volume_claims(metadata.name, spec.volumes or ())),
        resource_claims=tuple(_resource_claims(body)),
    )


def _resource_claims(body: _Body) -> Iterator[str | None]:
    made = {each.name: each.resource_claim_name for each in body.status.resource_claim_statuses or ()}
    for claim in body.spec.resource_claims or ():
        name = (claim.source or claim).resource_claim_name or made.get(claim.name)
        if name or claim.name not in made:  # A status without a name says that no claim is needed.
            yield name


PODS = Resource("v1", "Pod", "pods", _Body, _to_pod)
