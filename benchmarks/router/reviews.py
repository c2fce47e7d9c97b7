"""The AdmissionReviews of a busy cluster, and a check that the router's answers route their pods."""

import base64
import random
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from benchmarks.measuring.pods.population import Owner, Replica
from benchmarks.measuring.pods.samples import Kind, Samples, Stage
from shuffler.api import keys
from shuffler.errors import ShufflerError
from testbed.programs import GROUP

_ZONE, _TYPE = "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"
_ZONES, _TYPES = 3, 20
# Of each hundred workloads: how many have this trait, and the rule that routes them.
_MIX = {
    "plain": (35, "turn"),
    "high priority": (15, "turn"),  # Or preemptor, in a small cluster.
    "node selector": (15, "turn"),
    "node affinity": (10, "turn"),
    "route key": (5, "key"),
    "gang": (5, "key"),
    "zone spread": (10, "topology"),
    "claim": (5, "devices"),
}
_WORKLOADS, _REPLICAS = 500, 4


@dataclass(frozen=True)
class Review:
    uid: str
    rule: str
    workload: int
    body: bytes


def node_labels(number: int) -> dict[str, str]:
    return {_ZONE: f"zone-{number % _ZONES}", _TYPE: f"type-{number % _TYPES}"}


def reviews(samples: Samples) -> list[Review]:
    """In a seeded, random order."""
    rng = random.Random(0)
    traits = [trait for trait, (share, _) in _MIX.items() for _ in range(share)]
    made = []
    for number in range(_WORKLOADS):
        trait = traits[number % len(traits)]
        pod = _pod(samples, number)
        _add_trait(pod, trait, rng)
        for _ in range(_REPLICAS):
            uid = str(uuid.UUID(int=rng.getrandbits(128)))
            made.append(Review(uid, _MIX[trait][1], number, msgspec.json.encode(admission_review(uid, pod))))
    rng.shuffle(made)
    return made


def check(answered: Iterable[tuple[Review, bytes]], members: Collection[str]) -> set[str]:
    """Raises unless each answer gives its pod to a member that its rule allows. Returns those chosen."""
    hashed: dict[int, str] = {}
    chosen = set()
    for review, answer in answered:
        response = msgspec.json.decode(answer)["response"]
        patch = base64.b64decode(response.get("patch", "")) or b"[]"
        values = {step["path"]: step.get("value") for step in msgspec.json.decode(patch)}
        member = values.get("/spec/schedulerName", GROUP)  # The first member has the group's name.
        allowed = members
        if review.rule != "turn":
            allowed = [GROUP if review.rule == "devices" else hashed.setdefault(review.workload, member)]
        admitted = response["allowed"] and response["uid"] == review.uid
        if not (admitted and GROUP in values.values() and member in members and member in allowed):
            raise ShufflerError(f"the router did not follow the rule {review.rule}: {values or response}")
        chosen.add(member)
    return chosen


def _pod(samples: Samples, number: int) -> Any:
    """A Deployment's, without what the API server fills in only after admission."""
    replica = Replica(Owner(number, Kind.DEPLOYMENT, 250, 512), 0, 0, Stage.QUEUED)
    pod = msgspec.json.decode(replica.json(samples))
    metadata = pod["metadata"]
    metadata["generateName"] = metadata.pop("name").rpartition("-")[0] + "-"
    for field in ("uid", "resourceVersion", "creationTimestamp", "generation"):
        metadata.pop(field, None)
    pod["spec"]["schedulerName"], pod["status"] = GROUP, {}
    return pod


def _add_trait(pod: Any, trait: str, rng: random.Random) -> None:
    metadata, spec = pod["metadata"], pod["spec"]
    if trait == "node selector":
        spec["nodeSelector"] |= node_labels(rng.randrange(_ZONES * _TYPES))
    elif trait == "node affinity":
        types = [node_labels(number)[_TYPE] for number in rng.sample(range(_TYPES), 3)]
        term = {"matchExpressions": [{"key": _TYPE, "operator": "In", "values": types}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec["affinity"] = {"nodeAffinity": required}
    elif trait == "high priority":
        spec["priority"] = 1000
    elif trait == "route key":
        metadata["annotations"][keys.ROUTE_KEY] = metadata["generateName"]
    elif trait == "gang":
        metadata["labels"]["scheduling.x-k8s.io/pod-group"] = metadata["generateName"] + "gang"
    elif trait == "zone spread":
        spec["topologySpreadConstraints"][0] |= {"topologyKey": _ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    elif trait == "claim":
        spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]


def admission_review(uid: str, created: Any, account: str = "replicaset-controller") -> dict[str, object]:
    kind = {"group": "", "version": "v1", "kind": created["kind"]}
    resource = {"group": "", "version": "v1", "resource": "pods"}
    request = {
        "uid": uid,
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "namespace": created["metadata"]["namespace"],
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
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}
