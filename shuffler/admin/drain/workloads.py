"""Pods and the objects that make them, cut down to the scheduler that they name."""

from functools import partial

from msgspec import Struct, field

from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.resources import Resource


class PodSource(ApiObject, frozen=True, gc=False):
    kind: str = ""
    namespace: str = ""
    scheduler_name: str = ""
    over: bool = False  # Terminating or finished.
    controller: str = ""  # The kind of the object that manages it.


class _Template(Struct):
    spec: "_Spec | None" = None


class _Spec(Struct, rename="camel"):
    """Of a pod, or of anything with a template."""

    scheduler_name: str = ""
    template: _Template | None = None
    job_template: _Template | None = None


class _Condition(Struct):
    type: str = ""
    status: str = ""


class _Status(Struct):
    phase: str = ""
    conditions: list[_Condition] | None = None


class _Owner(Struct):
    kind: str = ""
    controller: bool = False


class _Metadata(wire.Metadata, rename="camel"):
    owner_references: list[_Owner] | None = None


class _Body(wire.Partial):
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def _convert(kind: str, body: _Body) -> PodSource:
    metadata, spec = body.metadata, body.spec
    while (inner := spec.job_template or spec.template) and inner.spec:
        spec = inner.spec
    ends = {body.status.phase, *(each.type for each in body.status.conditions or () if each.status == "True")}
    return PodSource(
        metadata.name,
        kind=kind,
        namespace=metadata.namespace,
        scheduler_name=spec.scheduler_name,
        over=bool(metadata.deletion_timestamp or ends & {"Succeeded", "Complete", "Failed"}),
        controller=next((each.kind for each in metadata.owner_references or () if each.controller), ""),
    )


def _resource(api_version: str, kind: str) -> Resource[PodSource]:
    return Resource(api_version, kind, f"{kind.lower()}s", _Body, partial(_convert, kind))


PODS = _resource("v1", "Pod")
WORKLOADS = (
    *(_resource("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    *(_resource("batch/v1", kind) for kind in ("CronJob", "Job")),
    _resource("v1", "ReplicationController"),
)
