"""Pods, cut down to what tells for whom they wait, and why."""

from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from shuffler.api import keys
from shuffler.api.pods import DEFAULT_SCHEDULER, MIRROR, PodDetails, PodSummary, Wait
from shuffler.api.selector import LONGEST_NAME
from shuffler.kube import wire
from shuffler.kube.resources import Resource
from shuffler.runtime.cache import one_copy

# Field selectors.
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
UNBOUND = "spec.nodeName="

_NOTHING: Mapping[str, str] = MappingProxyType({})  # A struct's default would be a new dict for each pod.

# The API server's words around the name of a webhook that has refused, and of one that has not answered.
_DENIED = 'binder.nodeshuffler.io" denied the request: '
_UNANSWERED = 'binder.nodeshuffler.io": failed to call webhook'


class Owner(Struct, gc=False):
    kind: str = ""
    uid: str = ""
    controller: bool = False


class Volume(Struct, rename="camel"):
    class Claim(Struct, rename="camel"):
        claim_name: str = ""

    name: str = ""
    persistent_volume_claim: Claim | None = None
    ephemeral: dict[str, msgspec.Raw] | None = None


def volume_claims(pod: str, volumes: Iterable[Volume]) -> Iterator[str]:
    for volume in volumes:
        if volume.persistent_volume_claim:
            yield volume.persistent_volume_claim.claim_name
        elif volume.ephemeral is not None:
            yield f"{pod}-{volume.name}"


class PodCondition(Struct, rename="camel", frozen=True, gc=False):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


def has_condition(conditions: Iterable[PodCondition], kind: str, status: str, reason: str) -> bool:
    return any(each.reason == reason and (each.type, each.status) == (kind, status) for each in conditions)


class _Metadata(wire.Metadata, rename="camel", gc=False):
    owner_references: tuple[Owner, ...] = ()


class _Gate(Struct, gc=False):
    """Only its presence matters."""


class _Spec(Struct, rename="camel", gc=False):
    node_name: str = ""
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[_Gate, ...] = ()


class _Status(Struct, rename="camel", gc=False):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    nominated_node_name: str = ""

    @property
    def not_scheduled(self) -> PodCondition:
        failed = (each for each in self.conditions if (each.type, each.status) == ("PodScheduled", "False"))
        return next(failed, None) or PodCondition()


class _Body(wire.Partial):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)

    @property
    def ending(self) -> bool:
        return bool(self.metadata.deletion_timestamp) or self.status.phase in ("Succeeded", "Failed")


def _to_summary(body: _Body) -> PodSummary:
    metadata, spec, condition = body.metadata, body.spec, body.status.not_scheduled
    labels, annotations = metadata.labels or {}, metadata.annotations or {}
    wait = one_copy(
        Wait(
            spec.scheduler_name[:LONGEST_NAME],
            annotations.get(keys.ROUTED_FROM, "")[:LONGEST_NAME],
            condition.reason == "Unschedulable",
            bool(_refusal(condition)),
        )
    )
    exempt = pod_is_exempt(
        spec.scheduler_name, metadata.namespace, labels, annotations, metadata.owner_references
    )
    return PodSummary(
        f"{metadata.namespace}/{metadata.name}",
        metadata.uid,
        metadata.resource_version,
        _NOTHING,
        _NOTHING,
        metadata.creation_timestamp or "",
        None if spec.node_name or spec.scheduling_gates or body.ending else wait,
        "" if exempt or wait.routed_from else wait.scheduler_name,
    )


def _to_details(body: _Body) -> PodDetails:
    annotations, condition = body.metadata.annotations or {}, body.status.not_scheduled
    # The API server marks a gated pod, and the mark outlasts the gates until a scheduler tries the pod.
    outdated = condition.reason == "SchedulingGated" and not body.spec.scheduling_gates
    return PodDetails(
        **asdict(_to_summary(body)),
        scheduler_name=body.spec.scheduler_name,
        node=body.spec.node_name,
        nominated_node=body.status.nominated_node_name,
        gated=bool(body.spec.scheduling_gates) and not body.ending,
        routed_from=annotations.get(keys.ROUTED_FROM, "")[:LONGEST_NAME],
        routed_by=annotations.get(keys.ROUTED_BY, "")[:LONGEST_NAME],
        routed_to=annotations.get(keys.ROUTED_TO, "")[:LONGEST_NAME],
        message="" if outdated else condition.message,
        refusal=_refusal(condition),
        binder_away=condition.reason == "SchedulerError" and _UNANSWERED in condition.message,
    )


def _refusal(condition: PodCondition) -> str:
    return condition.message.partition(_DENIED)[2] if condition.reason == "SchedulerError" else ""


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


POD_SUMMARIES = Resource("v1", "Pod", "pods", _Body, _to_summary)
POD_DETAILS = Resource("v1", "Pod", "pods", _Body, _to_details)
