"""Pods, cut down to what tells whether a scheduler may yet bind them."""

import msgspec
from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.kube import wire
from shuffler.kube.resources import Resource


class Pod(ApiObject, frozen=True, gc=False):
    waiting: bool = False  # Unbound, and neither gated, terminating nor finished.
    unschedulable: bool = False


class _Spec(Struct, rename="camel"):
    node_name: str = ""
    scheduling_gates: list[msgspec.Raw] | None = None


class _Condition(Struct, gc=False):
    type: str = ""
    status: str = ""
    reason: str = ""


class _Status(Struct):
    phase: str = ""
    conditions: list[_Condition] | None = None


class _Body(wire.Partial):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def _to_pod(body: _Body) -> Pod:
    metadata, spec, status = body.metadata, body.spec, body.status
    over = metadata.deletion_timestamp or status.phase in ("Succeeded", "Failed")
    return Pod(
        metadata.name,
        metadata.uid,
        metadata.resource_version,
        waiting=not (spec.node_name or spec.scheduling_gates or over),
        unschedulable=_Condition("PodScheduled", "False", "Unschedulable") in (status.conditions or ()),
    )


PODS = Resource("v1", "Pod", "pods", _Body, _to_pod)
