"""The pod in a review, and the patch that routes it."""

from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from shuffler.admission.reviews import MOST_VALUES, AdmissionRequest, Unreadable, read_part
from shuffler.admission.router.workloads import workload_of
from shuffler.admission.values import NewPod
from shuffler.admission.wire.pods import Spec, Status
from shuffler.admission.wire.requests import needs
from shuffler.admission.wire.routing import key_of
from shuffler.api import keys
from shuffler.kube import wire
from shuffler.kube.pods import Metadata, Owner, is_exempt

_MOST_ANNOTATION_BYTES = 256 * 2**10  # The API server's limit, for all keys and values together.
_MOST_CONDITIONS = 10_000  # Terms and values in the node selectors of a pod that is routed.
_MOST_TOLERATIONS = 64  # That are read. With fewer, a pod only seems to have less room.
_ROUTE_FIELD = f"f:{keys.ROUTED_TO}"  # As managed fields name that annotation.


class _ManagedMetadata(Struct, rename={"annotations": "f:annotations"}, frozen=True, gc=False):
    annotations: dict[str, Raw] = {}


class _Managed(Struct, rename={"metadata": "f:metadata"}, frozen=True, gc=False):
    metadata: _ManagedMetadata = msgspec.field(default_factory=_ManagedMetadata)


class _Manager(Struct, rename={"fields": "fieldsV1"}, gc=False):
    fields: _Managed = msgspec.field(default_factory=_Managed)


class _Owner(Owner):
    name: str = ""


class _Metadata(Metadata, rename="camel"):
    generate_name: str = ""
    owner_references: tuple[_Owner, ...] = ()
    managed_fields: Raw = Raw(b"null")


class PodBody(wire.Partial):
    metadata: _Metadata
    spec: Spec

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.annotations or {}

    def earlier_route(self) -> str | None:
        """The scheduler name that an earlier call for this very request gave, on whichever replica."""
        routed = self.annotations.get(keys.ROUTED_FROM) == self.spec.scheduler_name
        return self.annotations.get(keys.ROUTED_TO) if routed and not self._copied_by() else None

    def is_exempt(self, namespace: str) -> bool:
        return bool(self.spec.node_name) or is_exempt(namespace, self.metadata, self.spec)

    def as_new(self, namespace: str) -> NewPod:
        metadata, spec = self.metadata, self.spec
        selectors = spec.node_selectors()
        size = sum(1 + len(match.values) for selector in selectors for term in selector for match in term)
        if size > _MOST_CONDITIONS:
            raise Unreadable(f"its node selectors have over {_MOST_CONDITIONS:,} terms and values")
        itself = _Owner("Pod", name=metadata.name or metadata.generate_name)
        owner = next((each for each in metadata.owner_references if each.controller), itself)
        return NewPod(
            namespace,
            owner.uid,
            selectors,
            bool(spec.resource_claims),
            key_of(namespace, metadata, spec),
            needs(spec, Status(), None)[0],
            spec.priority,
            spec.preemption_policy != "Never",
            spec.tolerations[:_MOST_TOLERATIONS],
            bool(spec.apart),
            f"{namespace}/{workload_of(owner.kind, owner.name, metadata.labels or {})}",
            bool(spec.scheduling_gates),
        )

    def patch(self, scheduler_name: str, notes: Mapping[str, str], *, new: bool = False) -> bytes:
        """A JSON Patch that routes it, with the annotations in `notes`. On a `new` pod they become ours."""
        annotations = {**self.annotations, **notes}
        if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _MOST_ANNOTATION_BYTES:
            raise Unreadable(f"its annotations leave no room for {keys.ROUTED_FROM}")
        changes: dict[str, object] = {"/spec/schedulerName": scheduler_name}
        if self.metadata.annotations is None:
            changes["/metadata/annotations"] = annotations
        else:
            changes |= {f"/metadata/annotations/{key.replace('/', '~1')}": notes[key] for key in notes}
        steps = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
        field = f"fieldsV1/f:metadata/f:annotations/{_ROUTE_FIELD.replace('/', '~1')}"
        for number in self._copied_by() if new else ():
            steps.append({"op": "remove", "path": f"/metadata/managedFields/{number}/{field}"})
        return msgspec.json.encode(steps)

    def _copied_by(self) -> list[int]:
        """A copy of a routed pod has our annotations too. But its client sent them, and so manages them."""
        if keys.ROUTED_TO not in self.annotations:
            return []
        managers = read_part(_managers, self.metadata.managed_fields) or ()
        return [n for n, each in enumerate(managers) if _ROUTE_FIELD in each.fields.metadata.annotations]


_managers = msgspec.json.Decoder(tuple[_Manager, ...] | None)
_pods = msgspec.json.Decoder(PodBody)


def read_pod(request: AdmissionRequest, *, old: bool = False) -> PodBody:
    if request.kind.kind != "Pod":
        raise Unreadable("it is not a Pod")
    pod = request.old_object if old else request.object
    if len(pod) > MOST_VALUES and bytes(pod).count(b",") > MOST_VALUES:
        raise Unreadable(f"it has over {MOST_VALUES:,} values")
    return read_part(_pods, pod)
