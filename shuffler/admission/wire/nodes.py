"""Nodes, with what they offer to pods."""

import msgspec
from msgspec import Struct

from shuffler.admission.values import Node, Taint
from shuffler.api import keys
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


def _to_node(body: _Body) -> Node:
    metadata = body.metadata
    taints = tuple(taint for taint in body.spec.taints if taint.effect in ("NoSchedule", "NoExecute"))
    return Node(
        *metadata.reference,
        wire.shared(metadata.labels),
        allocatable={name: amount(name, thousandths(each)) for name, each in body.status.allocatable.items()},
        taints=(*taints, _CORDON) if body.spec.unschedulable else taints,
        owner=(metadata.annotations or {}).get(keys.OWNER, "")[:LONGEST_NAME],
        held=any((taint.key, taint.effect) == (keys.HELD, keys.HELD_EFFECT) for taint in body.spec.taints),
    )


BINDER_NODES = Resource("v1", "Node", "nodes", _Body, _to_node)
