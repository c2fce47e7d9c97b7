"""The AdmissionReviews of a pod and of its bind, and what their answers must say."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from benchmarks.measuring.pods.population import Replica, node_name
from benchmarks.measuring.pods.samples import Samples
from shuffler.api import keys
from shuffler.errors import ShufflerError

_RULE_PATH = f"/metadata/annotations/{keys.ROUTED_BY.replace('/', '~1')}"


class _Response(Struct):
    uid: str
    allowed: bool
    patch: bytes = b"[]"


class _Answer(Struct):
    response: _Response


_answers = msgspec.json.Decoder(_Answer)


def route_review(pod: Replica, samples: Samples) -> bytes:
    return _review(pod, "Pod", Raw(pod.json(samples)), "replicaset-controller")


def bind_review(pod: Replica) -> bytes:
    binding = {
        "kind": "Binding",
        "apiVersion": "v1",
        "metadata": {"name": pod.name, "namespace": pod.owner.namespace, "uid": pod.uid},
        "target": {"kind": "Node", "name": node_name(pod.node)},
    }
    return _review(pod, "Binding", binding, f"kube-scheduler-{pod.scheduler}")


def admitted(pod: Replica, answer: bytes) -> bytes:
    """The patch. Every pod fits, so none may be refused."""
    response = _answers.decode(answer).response
    if not (response.allowed and response.uid == pod.uid):
        raise ShufflerError(f"for the pod {pod.name}, the router answered {answer!r}")
    return response.patch


def route_in(patch: bytes) -> tuple[Any, Any]:
    """The scheduler and the rule."""
    values = {step["path"]: step.get("value") for step in msgspec.json.decode(patch)}
    return values.get("/spec/schedulerName"), values.get(_RULE_PATH)


def _review(pod: Replica, kind: str, created: object, account: str) -> bytes:
    typed = {"group": "", "version": "v1", "kind": kind}
    resource = {"group": "", "version": "v1", "resource": "pods"}
    request = {
        "uid": pod.uid,
        "kind": typed,
        "resource": resource,
        "requestKind": typed,
        "requestResource": resource,
        "namespace": pod.owner.namespace,
        "operation": "CREATE",
        "userInfo": {
            "username": f"system:serviceaccount:kube-system:{account}",
            "groups": [
                "system:serviceaccounts",
                "system:serviceaccounts:kube-system",
                "system:authenticated",
            ],
        },
        "object": created,
        "oldObject": None,
        "dryRun": False,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    }
    return msgspec.json.encode(
        {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}
    )
