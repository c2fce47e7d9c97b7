"""The pods and workloads that still name a scheduler."""

from collections.abc import Collection
from functools import partial

from msgspec import Struct, field

from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.pods import UNBOUND, Metadata, Status
from shuffler.kube.resources import Resource

_KINDS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps/v1"),
    **dict.fromkeys(("CronJob", "Job"), "batch/v1"),
    **dict.fromkeys(("ReplicationController", "Pod"), "v1"),
}


class Dependent(ApiObject, frozen=True, gc=False):
    """Its name is `kind/name`."""

    namespace: str = ""
    scheduler_name: str = ""
    counts: bool = False  # It is neither terminating nor finished, and no Deployment stands for it.


async def find_dependents(
    client: Client, names: Collection[str]
) -> tuple[list[Dependent], dict[str, KubeError]]:
    """And the kinds that could not be read, by their plural. A bound pod needs no scheduler."""
    found: list[Dependent] = []
    unread = {}
    for kind, version in _KINDS.items():
        resource = Resource(version, kind, f"{kind.lower()}s", _Body, partial(_convert, kind.lower()))
        try:
            listing = await client.list(resource, UNBOUND if kind == "Pod" else "")
        except KubeError as error:
            unread[resource.plural] = error
        else:
            found += (each for each in listing.items if each.counts and each.scheduler_name in names)
    return found, unread


class _Template(Struct):
    spec: "_Spec | None" = None


class _Spec(Struct, rename="camel"):
    """Of a pod, or of anything with a template."""

    scheduler_name: str = ""
    template: _Template | None = None
    job_template: _Template | None = None


class _Body(wire.Partial):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: Status = field(default_factory=Status)


def _convert(kind: str, body: _Body) -> Dependent:
    metadata, spec = body.metadata, body.spec
    while (inner := spec.job_template or spec.template) and inner.spec:
        spec = inner.spec
    ends = {body.status.phase, *(each.type for each in body.status.conditions if each.status == "True")}
    over = metadata.deletion_timestamp or ends & {"Succeeded", "Complete", "Failed"}
    managed = any(each.controller and each.kind == "Deployment" for each in metadata.owner_references)
    return Dependent(
        f"{kind}/{metadata.name}",
        namespace=metadata.namespace,
        scheduler_name=spec.scheduler_name,
        counts=not (over or managed),
    )
