"""A Node or NMNode read with its status, for the pools `capacity` and `schedulable`."""

import msgspec
from msgspec import Struct

from shuffler.api.objects import Kind, Node
from shuffler.kube import wire
from shuffler.kube.quantity import thousandths
from shuffler.runtime.cache import Interned

_sizes = Interned(2**20)


class _Spec(Struct, gc=False):
    unschedulable: bool = False


class _Condition(Struct, gc=False):
    type: str = ""
    status: str = ""


class _Status(Struct, rename="camel"):
    capacity: dict[str, str | int] | None = None
    conditions: list[_Condition] | None = None
    resource_capacity: dict[str, str | int] | None = None  # This and the next are an NMNode's.
    node_condition: list[_Condition] | None = None


class NodeBody(wire.Partial):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def to_node(kind: Kind, body: NodeBody) -> Node:
    status = body.status
    ready = _Condition("Ready", "True") in (status.conditions or status.node_condition or ())
    size = _sizes[_size(status.capacity or status.resource_capacity or {})]
    return Node(*wire.identity(body.metadata), kind, size, ready and not body.spec.unschedulable)


def _size(capacity: dict[str, str | int]) -> str:
    """CPUs, memory and extended resources such as GPUs.

    Memory is rounded to whole GiB, because equal machines report slightly different amounts.
    """
    amounts = {name: thousandths(quantity) / 1000 for name, quantity in sorted(capacity.items())}
    parts = [f"cpu={amounts.get('cpu', 0):g}", f"memory={amounts.get('memory', 0) / 2**30:.0f}Gi"]
    return ",".join(
        parts + [f"{name}={amount:g}" for name, amount in amounts.items() if "/" in name and amount]
    )
