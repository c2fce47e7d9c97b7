"""AdmissionReviews of pods and of binds, and the answers to them."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from shuffler.admission.values import Bind, NewPod
from shuffler.admission.wire.pods import Spec, Status
from shuffler.admission.wire.requests import needs
from shuffler.admission.wire.routing import key_of
from shuffler.api import keys
from shuffler.api.selector import is_namespace_name, is_object_name
from shuffler.kube.decoding import decode
from shuffler.kube.pods import Metadata, is_exempt

_API_VERSION = "admission.k8s.io/v1"
_MOST_ANNOTATION_BYTES = 256 * 2**10  # The API server's limit, for all keys and values together.
_MOST_CHARACTERS = 512
_MOST_VALUES = 100_000  # Judged by the commas before a pod is decoded, since each can then take 200 bytes.
_MOST_CONDITIONS = 10_000  # Terms and values in the node selectors of a pod that is routed.
_MOST_TOLERATIONS = 64  # That are read. With fewer, a pod only seems to have less room.
_ROUTE_FIELD = f"f:{keys.ROUTED_TO}"  # As managed fields name that annotation.
_NULL = Raw(b"null")
_CALLERS_POD = "authentication.kubernetes.io/pod-uid"

_T = TypeVar("_T")


class Unreadable(Exception):
    """Of a review, or of the pod in it."""


class _Kind(Struct):
    kind: str = "Pod"


class _First(Struct, array_like=True, frozen=True):
    """The rest of the array is not decoded."""

    value: str = ""


class _Extra(Struct, rename={"pod": _CALLERS_POD}):
    pod: _First = _First()


class _User(Struct):
    username: str = ""
    extra: _Extra | None = None


class AdmissionRequest(Struct, rename="camel"):
    """Its pods are read later, so that one which we cannot read is still answered."""

    uid: Annotated[str, Meta(min_length=1)]
    operation: str = "CREATE"
    kind: _Kind = msgspec.field(default_factory=_Kind)
    namespace: str = ""
    user_info: _User = msgspec.field(default_factory=_User)
    dry_run: bool | None = False
    object: Raw = _NULL
    old_object: Raw = _NULL


class _Review(Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: AdmissionRequest


class _ManagedMetadata(Struct, rename={"annotations": "f:annotations"}, frozen=True, gc=False):
    annotations: dict[str, Raw] = {}


class _Managed(Struct, rename={"metadata": "f:metadata"}, frozen=True, gc=False):
    metadata: _ManagedMetadata = msgspec.field(default_factory=_ManagedMetadata)


class _Manager(Struct, rename={"fields": "fieldsV1"}, gc=False):
    fields: _Managed = msgspec.field(default_factory=_Managed)


class _Metadata(Metadata, rename="camel"):
    managed_fields: Raw = _NULL


class PodBody(Struct):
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
        return NewPod(
            namespace,
            next((owner.uid for owner in metadata.owner_references if owner.controller), ""),
            selectors,
            bool(spec.resource_claims),
            key_of(namespace, metadata, spec),
            needs(spec, Status(), None)[0],
            spec.priority,
            spec.preemption_policy != "Never",
            spec.tolerations[:_MOST_TOLERATIONS],
            bool(spec.apart),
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
        managers = _read(_managers, self.metadata.managed_fields) or ()
        return [n for n, each in enumerate(managers) if _ROUTE_FIELD in each.fields.metadata.annotations]


class _Reference(Struct):
    name: str
    uid: str = ""


class _BindingAnnotations(Struct, rename={"needs_binder": keys.NEEDS_BINDER}):
    needs_binder: Raw = _NULL


class _BindingMetadata(_Reference):
    annotations: _BindingAnnotations | None = None


class _Binding(Struct):
    metadata: _BindingMetadata
    target: _Reference


_managers = msgspec.json.Decoder(tuple[_Manager, ...] | None)
_reviews = msgspec.json.Decoder(_Review)
_pods = msgspec.json.Decoder(PodBody)
_bindings = msgspec.json.Decoder(_Binding)


def _read(decoder: msgspec.json.Decoder[_T], part: Raw) -> _T:
    try:
        return decode(decoder, part)
    except ValueError as error:
        raise Unreadable(str(error)) from None


def read_review(body: bytes) -> AdmissionRequest:
    try:
        return decode(_reviews, body, _MOST_VALUES).request
    except ValueError as error:
        raise Unreadable(f"the body is not an AdmissionReview of {_API_VERSION}: {error}") from None


def read_pod(request: AdmissionRequest, *, old: bool = False) -> PodBody:
    if request.kind.kind != "Pod":
        raise Unreadable("it is not a Pod")
    pod = request.old_object if old else request.object
    if len(pod) > _MOST_VALUES and bytes(pod).count(b",") > _MOST_VALUES:
        raise Unreadable(f"it has over {_MOST_VALUES:,} values")
    return _read(_pods, pod)


def read_bind(request: AdmissionRequest) -> Bind:
    binding = _read(_bindings, request.object)
    pod, node, user = binding.metadata, binding.target.name, request.user_info
    caller = (
        user.username[:_MOST_CHARACTERS],
        user.extra.pod.value[:_MOST_CHARACTERS] if user.extra else "",
    )
    marked = pod.annotations is not None and pod.annotations.needs_binder is not _NULL
    return checked(Bind(request.namespace, pod.name, pod.uid, node, *caller, bool(request.dry_run), marked))


def checked(bind: Bind) -> Bind:
    """Its names go into URLs, and it may be kept for a while."""
    if not (is_namespace_name(bind.namespace) and is_object_name(bind.name) and is_object_name(bind.node)):
        raise Unreadable("no pod or node can have such a name")
    if max(map(len, (bind.uid, bind.user, bind.process))) > _MOST_CHARACTERS:
        raise Unreadable(f"a UID or a user's name has over {_MOST_CHARACTERS} characters")
    return bind


def allow(request: AdmissionRequest, patch: bytes | None = None) -> bytes:
    # msgspec writes bytes in base64.
    return _answer(request, allowed=True, **({"patchType": "JSONPatch", "patch": patch} if patch else {}))


def refuse(request: AdmissionRequest, reason: str) -> bytes:
    return _answer(request, allowed=False, status={"code": 409, "reason": "Conflict", "message": reason})


def _answer(request: AdmissionRequest, **fields: object) -> bytes:
    response = {"uid": request.uid, **fields}
    return msgspec.json.encode({"apiVersion": _API_VERSION, "kind": "AdmissionReview", "response": response})
