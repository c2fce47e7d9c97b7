"""PersistentVolumeClaims and ResourceClaims, cut down to what tells where their pods are headed."""

from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.client import Client
from shuffler.kube.errors import NotFoundError
from shuffler.kube.resources import Resource

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"

_MOST_NAMESPACES = 10  # Beyond this, one list of the whole cluster takes the place of one for each.

Key = tuple[str, str]  # Namespace and name.


class Claim(ApiObject, frozen=True, gc=False):
    namespace: str = ""


class VolumeClaim(Claim, frozen=True, gc=False):
    selected_node: str = ""  # The node that its volume is made for. It stays when the claim is bound.
    bound: bool = False


class ResourceClaim(Claim, frozen=True, gc=False):
    deleting: bool = False
    reserved_for: tuple[str, ...] = ()  # UIDs.
    nodes: tuple[str, ...] = ()  # Those that reach its devices. Empty unless its allocation names them all.


_C = TypeVar("_C", bound=Claim)


class _Requirement(Struct):
    key: str = ""
    operator: str = ""
    values: list[str] | None = None


class _Term(Struct, rename="camel"):
    match_fields: list[_Requirement] | None = None


class _NodeSelector(Struct, rename="camel"):
    node_selector_terms: list[_Term] | None = None


class _Allocation(Struct, rename="camel"):
    node_selector: _NodeSelector | None = None
    available_on_nodes: _NodeSelector | None = None  # The same, in Kubernetes 1.30.


class _Consumer(Struct):
    uid: str = ""


class _Status(Struct, rename="camel"):
    allocation: _Allocation | None = None
    reserved_for: list[_Consumer] | None = None


class _Body(wire.Partial):
    status: _Status = msgspec.field(default_factory=_Status)


def _to_volume_claim(body: wire.Partial) -> VolumeClaim:
    metadata, annotations = body.metadata, body.metadata.annotations or {}
    return VolumeClaim(
        metadata.name,
        metadata.uid,
        metadata.resource_version,
        namespace=metadata.namespace,
        selected_node=annotations.get(SELECTED_NODE, ""),
        bound=BIND_COMPLETED in annotations,
    )


def _to_resource_claim(body: _Body) -> ResourceClaim:
    metadata, allocation = body.metadata, body.status.allocation or _Allocation()
    return ResourceClaim(
        metadata.name,
        metadata.uid,
        metadata.resource_version,
        namespace=metadata.namespace,
        deleting=metadata.deletion_timestamp is not None,
        reserved_for=tuple(consumer.uid for consumer in body.status.reserved_for or ()),
        nodes=_named_nodes(allocation.node_selector or allocation.available_on_nodes or _NodeSelector()),
    )


def _named_nodes(selector: _NodeSelector) -> tuple[str, ...]:
    """Terms are alternatives, so one that names no node may match any."""
    named = [
        [
            name
            for field in term.match_fields or ()
            if (field.key, field.operator) == ("metadata.name", "In")
            for name in field.values or ()
        ]
        for term in selector.node_selector_terms or ()
    ]
    return tuple(name for names in named for name in names) if all(named) else ()


VOLUME_CLAIMS = Resource(
    "v1", "PersistentVolumeClaim", "persistentvolumeclaims", wire.Partial, _to_volume_claim
)
# Each release from 1.30 to 1.34 brought a version of its own. The newest is first.
RESOURCE_CLAIMS = [
    Resource(f"resource.k8s.io/{version}", "ResourceClaim", "resourceclaims", _Body, _to_resource_claim)
    for version in ("v1", "v1beta2", "v1beta1", "v1alpha3", "v1alpha2")
]


async def list_volume_claims(client: Client, namespaces: Collection[str]) -> dict[Key, VolumeClaim]:
    return await _list(client, VOLUME_CLAIMS, namespaces)


async def list_resource_claims(client: Client, namespaces: Collection[str]) -> dict[Key, ResourceClaim]:
    """In the newest version that the server has."""
    for resource in RESOURCE_CLAIMS[:-1]:
        with suppress(NotFoundError):
            return await _list(client, resource, namespaces)
    return await _list(client, RESOURCE_CLAIMS[-1], namespaces)


async def _list(client: Client, resource: Resource[_C], namespaces: Collection[str]) -> dict[Key, _C]:
    few = len(namespaces) <= _MOST_NAMESPACES
    claims: dict[Key, _C] = {}
    for scope in map(resource.within, sorted(namespaces)) if few else [resource]:
        claims |= {(claim.namespace, claim.name): claim for claim in (await client.list(scope)).items}
    return claims
