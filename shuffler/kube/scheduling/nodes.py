"""Nodes, with what they offer to pods."""

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from shuffler.api import keys
from shuffler.api.binding import Node
from shuffler.api.scheduling import NodeSummary, Taint
from shuffler.api.selector import LONGEST_NAME
from shuffler.kube import wire
from shuffler.kube.quantity import amount, thousandths
from shuffler.kube.resources import Resource

_CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


class _Spec(Struct, gc=False):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Status(Struct, gc=False):
    allocatable: dict[str, str | int] = {}


class _Body(wire.Partial):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _to_summary(body: _Body) -> NodeSummary:
    metadata, labels = body.metadata, wire.shared(body.metadata.labels)
    labels.pop(keys.LABEL, None)
    taints = tuple(taint for taint in body.spec.taints if taint.effect in ("NoSchedule", "NoExecute"))
    return NodeSummary(
        metadata.name,
        metadata.uid,
        metadata.resource_version,
        labels,
        allocatable={name: amount(name, thousandths(each)) for name, each in body.status.allocatable.items()},
        taints=(*taints, _CORDON) if body.spec.unschedulable else taints,
    )


def _to_node(body: _Body) -> Node:
    owner = (body.metadata.annotations or {}).get(keys.OWNER, "")[:LONGEST_NAME]
    held = any((taint.key, taint.effect) == (keys.HELD, keys.HELD_EFFECT) for taint in body.spec.taints)
    summary = replace(_to_summary(body), labels=wire.shared(body.metadata.labels))  # With the owner's.
    return Node(**asdict(summary), owner=owner, held=held)


NODE_SUMMARIES = Resource("v1", "Node", "nodes", _Body, _to_summary)
BINDER_NODES = Resource("v1", "Node", "nodes", _Body, _to_node)
