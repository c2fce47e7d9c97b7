"""PersistentVolumeClaims and ResourceClaims, by `namespace/name`."""

from collections.abc import Collection

import msgspec
from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.api.selector import LONGEST_NAME, NODE_NAME
from shuffler.kube import wire
from shuffler.kube.client import Client
from shuffler.kube.errors import NotFoundError
from shuffler.kube.resources import Resource, T

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_PROVISIONER = "volume.kubernetes.io/storage-provisioner"

_MOST_NAMESPACES = 10  # Beyond this, one list of the whole cluster takes the place of one for each.


class VolumeClaim(ApiObject, frozen=True, gc=False):
    volume: str = ""
    bound: bool = False
    selected_node: str = ""  # The node that its volume is made for. It stays when the claim is bound.
    single_pod: bool = False  # It is ReadWriteOncePod.
    provisioner: str = ""

    @property
    def waits_on(self) -> str:
        """The node on which its pod waits for it. A bound claim names its first pod's, which may be gone."""
        return "" if self.bound else self.selected_node


class ResourceClaim(ApiObject, frozen=True, gc=False):
    deleting: bool = False
    reserved_for: tuple[str, ...] = ()  # UIDs.
    nodes: tuple[str, ...] = ()  # Those that reach its devices. Empty unless its allocation names them all.


class _Spec(Struct, rename="camel"):
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()


class _VolumeClaimBody(wire.Partial):
    spec: _Spec = msgspec.field(default_factory=_Spec)


class _Allocation(Struct, rename="camel"):
    node_selector: wire.NodeSelectorBody | None = None
    available_on_nodes: wire.NodeSelectorBody | None = None  # The same, in Kubernetes 1.30.


class _Consumer(Struct):
    uid: str = ""


class _Status(Struct, rename="camel"):
    allocation: _Allocation | None = None
    reserved_for: tuple[_Consumer, ...] = ()


class _ResourceClaimBody(wire.Partial):
    status: _Status = msgspec.field(default_factory=_Status)


def _to_volume_claim(body: _VolumeClaimBody) -> VolumeClaim:
    annotations = body.metadata.annotations or {}
    return VolumeClaim(
        *body.metadata.reference,
        volume=body.spec.volume_name,
        bound=bool(body.spec.volume_name) and BIND_COMPLETED in annotations,
        selected_node=annotations.get(SELECTED_NODE, "")[:LONGEST_NAME],
        single_pod="ReadWriteOncePod" in body.spec.access_modes,
        provisioner=annotations.get(_PROVISIONER, "")[:LONGEST_NAME],
    )


def _to_resource_claim(body: _ResourceClaimBody) -> ResourceClaim:
    allocation = body.status.allocation or _Allocation()
    selector = allocation.node_selector or allocation.available_on_nodes
    named = [
        [name for each in term if (each.key, each.operator) == (NODE_NAME, "In") for name in each.values]
        for term in (selector.read() if selector else ())
    ]
    return ResourceClaim(
        *body.metadata.reference,
        deleting=body.metadata.deletion_timestamp is not None,
        reserved_for=tuple(consumer.uid for consumer in body.status.reserved_for),
        # Terms are alternatives, so one that names no node may match any.
        nodes=tuple(name for names in named for name in names) if all(named) else (),
    )


VOLUME_CLAIMS = Resource(
    "v1", "PersistentVolumeClaim", "persistentvolumeclaims", _VolumeClaimBody, _to_volume_claim
)
# Each release from 1.30 to 1.34 brought a version of its own. The newest is first.
RESOURCE_CLAIMS = [
    Resource(
        f"resource.k8s.io/{each}", "ResourceClaim", "resourceclaims", _ResourceClaimBody, _to_resource_claim
    )
    for each in ("v1", "v1beta2", "v1beta1", "v1alpha3", "v1alpha2")
]


async def list_claims(client: Client, namespaces: Collection[str], *versions: Resource[T]) -> dict[str, T]:
    """In the first of the versions that the server has."""
    resource, *older = versions
    scopes = map(resource.within, sorted(namespaces)) if len(namespaces) <= _MOST_NAMESPACES else [resource]
    try:
        return {claim.name: claim for scope in scopes for claim in (await client.list(scope)).items}
    except NotFoundError:
        if not older:
            raise
    return await list_claims(client, namespaces, *older)
