"""Which pod is where, and which would fit. It reads stored JSON, and shares no code with the planner.

It knows only the fields that simulated pods have. The real kube-scheduler is the judge of the others.
"""

from collections import defaultdict
from typing import NamedTuple

from tests.simulation.api import cluster_wide
from tests.simulation.schedulers import PODS, annotations_of
from tests.simulation.world import NODES

CLAIMS = "/api/v1/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
STORAGE_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
HOST = "kubernetes.io/hostname"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
LATE_BINDING = "local"  # The one storage class that waits for a pod.


def within(collection, namespace):
    root, _, plural = collection.rpartition("/")
    return f"{root}/namespaces/{namespace}/{plural}"


class Pod(NamedTuple):
    namespace: str
    name: str
    version: str
    scheduler: str
    app: str
    cpu: int
    priority: int
    may_preempt: bool
    selector: tuple
    apart: bool  # From the other pods of its app.
    claims: tuple
    node: str
    nominated: str
    marked: bool
    gated: bool
    terminating: bool

    @classmethod
    def of(cls, body):
        metadata, spec, status = body["metadata"], body["spec"], body["status"]
        return cls(
            metadata["namespace"],
            metadata["name"],
            metadata["resourceVersion"],
            spec["schedulerName"],
            metadata["labels"]["app"],
            int(spec["containers"][0]["resources"]["requests"]["cpu"]),
            spec["priority"],
            spec.get("preemptionPolicy") != "Never",
            tuple(spec.get("nodeSelector", {}).items()),
            "affinity" in spec,
            tuple(volume["persistentVolumeClaim"]["claimName"] for volume in spec.get("volumes", ())),
            spec.get("nodeName", ""),
            status.get("nominatedNodeName", ""),
            any(condition.get("reason") == "Unschedulable" for condition in status.get("conditions", ())),
            bool(spec.get("schedulingGates")),
            "deletionTimestamp" in metadata,
        )

    @property
    def key(self):
        return f"{self.namespace}/{self.name}"

    @property
    def waiting(self):
        return not (self.node or self.gated or self.terminating)


class Room:
    """As of the last change that it was told."""

    def __init__(self):
        self.nodes = {}
        self.pods = {}  # By key, like the next two. Finished pods are gone.
        self.waiting = {}
        self.bound = defaultdict(dict)  # By node.
        self.claims = {}  # By namespace and name.
        self._volumes = {}

    def note(self, change):
        kind, body = cluster_wide(change.collection), change.after or change.before
        if kind == PODS:
            self._note_pod(f"{body['metadata']['namespace']}/{change.name}", change.after)
        elif kind == CLAIMS:
            _store(self.claims, (body["metadata"]["namespace"], change.name), change.after)
        elif kind in (NODES, VOLUMES):
            _store(self.nodes if kind == NODES else self._volumes, change.name, change.after)

    def _note_pod(self, key, body):
        pod = Pod.of(body) if body and body["status"]["phase"] not in ("Succeeded", "Failed") else None
        if (old := self.pods.get(key)) and old.node:
            del self.bound[old.node][key]
        _store(self.pods, key, pod)
        _store(self.waiting, key, pod if pod and pod.waiting else None)
        if pod and pod.node:
            self.bound[pod.node][key] = pod

    def capacity(self, node):
        return int(self.nodes[node]["status"]["allocatable"]["cpu"])

    def fits(self, pod, node, others):
        """By what the controller can read, with those pods on the node."""
        labels, spec = self.nodes[node]["metadata"]["labels"], self.nodes[node]["spec"]
        return (
            pod.cpu + sum(other.cpu for other in others) <= self.capacity(node)
            and not (spec.get("unschedulable") or spec.get("taints"))
            and all(labels.get(key) == value for key, value in pod.selector)
            and all(self._reaches(self.claims.get((pod.namespace, name)), node) for name in pod.claims)
        )

    def unbound_claims(self, pod):
        claims = (self.claims.get((pod.namespace, name)) for name in pod.claims)
        return [claim for claim in claims if claim and "volumeName" not in claim["spec"]]

    def holds(self, node):
        """Each waiting pod that is seen to be headed for the node, and the versions that show it."""
        for pod in self.waiting.values():
            if pod.nominated == node:
                yield pod, [pod.version]
            for claim in self.unbound_claims(pod):
                if annotations_of(claim).get(SELECTED_NODE) == node:
                    yield pod, [pod.version, claim["metadata"]["resourceVersion"]]

    def _reaches(self, claim, node):
        if claim is None or "volumeName" not in claim["spec"]:
            return bool(claim) and claim["spec"]["storageClassName"] == LATE_BINDING
        [term] = self._volumes[claim["spec"]["volumeName"]]["spec"]["nodeAffinity"]["required"][
            "nodeSelectorTerms"
        ]
        return node in term["matchExpressions"][0]["values"]


def survivors(pod, others):
    """Those that the pod cannot evict."""
    return [other for other in others if other.priority >= pod.priority or not pod.may_preempt]


def _store(objects, key, value):
    if value is None:
        objects.pop(key, None)
    else:
        objects[key] = value
