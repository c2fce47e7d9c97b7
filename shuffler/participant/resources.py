"""Nodes and pods as a scheduler needs them: with the specs that the controller never reads."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from shuffler.api import objects
from shuffler.kube import wire
from shuffler.kube.resources import Resource


class Node(objects.Node, frozen=True):
    spec: Mapping[str, Any] = {}  # As the API spells it.
    allocatable: Mapping[str, str] = {}


class Pod(objects.ApiObject, frozen=True):
    namespace: str = ""
    spec: Mapping[str, Any] = {}  # As the API spells it.
    deleting: bool = False
    conditions: tuple[Mapping[str, Any], ...] = ()  # Of its status, and only while it is unbound.

    @property
    def node(self) -> str | None:
        return self.spec.get("nodeName") or None


class _NodeStatus(Struct):
    allocatable: dict[str, str] = {}


class _Body(wire.Partial):
    spec: dict[str, Any] = msgspec.field(default_factory=dict)


class _NodeBody(_Body):
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


class _PodStatus(Struct):
    conditions: tuple[dict[str, Any], ...] | None = None


class _PodBody(_Body):
    status: _PodStatus = msgspec.field(default_factory=_PodStatus)


def _to_node(body: _NodeBody) -> Node:
    return Node(*wire.identity(body.metadata), spec=body.spec, allocatable=body.status.allocatable)


def _to_pod(body: _PodBody) -> Pod:
    metadata = body.metadata
    return Pod(
        *wire.identity(metadata),
        namespace=metadata.namespace,
        spec=body.spec,
        deleting=metadata.deletion_timestamp is not None,
        conditions=() if body.spec.get("nodeName") else body.status.conditions or (),
    )


NODES = Resource("v1", "Node", "nodes", _NodeBody, _to_node)
PODS = Resource("v1", "Pod", "pods", _PodBody, _to_pod)
# For the subresource pods/binding. The older `bindings` resource ignores the UID in a request.
BINDINGS = Resource("v1", "Binding", "pods", wire.Partial, wire.to_object)
