"""AdmissionReviews, the bind in one, and the answers to them."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from shuffler.admission.values import Bind
from shuffler.api import keys
from shuffler.api.selector import is_namespace_name, is_object_name
from shuffler.kube.decoding import decode

_API_VERSION = "admission.k8s.io/v1"
_MOST_CHARACTERS = 512
MOST_VALUES = 100_000  # Judged by the commas before a pod is decoded, since each can then take 200 bytes.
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


_reviews = msgspec.json.Decoder(_Review)
_bindings = msgspec.json.Decoder(_Binding)


def read_part(decoder: msgspec.json.Decoder[_T], part: Raw) -> _T:
    try:
        return decode(decoder, part)
    except ValueError as error:
        raise Unreadable(str(error)) from None


def read_review(body: bytes) -> AdmissionRequest:
    try:
        return decode(_reviews, body, MOST_VALUES).request
    except ValueError as error:
        raise Unreadable(f"the body is not an AdmissionReview of {_API_VERSION}: {error}") from None


def read_bind(request: AdmissionRequest) -> Bind:
    binding = read_part(_bindings, request.object)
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
