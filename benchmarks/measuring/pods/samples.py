"""Pods as a real API server returns them, with blanks from which any number of others can be made.

One pod of each kind is taken through its life, by writers named as the real ones are. So a sample has the
server's own defaults, field order and `managedFields`.
"""

import enum
from collections.abc import Mapping
from typing import Any

import aiohttp
import msgspec

from testbed.api import send


class Kind(enum.StrEnum):
    DEPLOYMENT = "ReplicaSet"
    STATEFUL_SET = "StatefulSet"
    JOB = "Job"
    DAEMON_SET = "DaemonSet"


class Stage(enum.StrEnum):
    SENT = enum.auto()  # As admission sees it. Only the samples of a trait have this.
    QUEUED = enum.auto()
    MARKED = enum.auto()
    BOUND = enum.auto()
    CREATING = enum.auto()
    STARTING = enum.auto()
    READY = enum.auto()
    TERMINATING = enum.auto()


Samples = dict[str, dict[Stage, list[str]]]
"""By kind: pieces of JSON, and between each two the name of a blank, such as `uid` or a key of _BLANKS."""

# Each is valid where it stands, and occurs nowhere else.
_BLANKS = {
    "name": "blank-pod",
    "namespace": "blank-namespace",
    "app": "blank-app",
    "owner": "00000000-0000-0000-0000-00000000000b",
    "revision": "blank-revision",
    "ordinal": "blank-ordinal",
    "node": "blank-node",
    "scheduler": "blank-scheduler",
    "cpu": "77777m",
    "memory": "77777Mi",
}
_NAME, _NAMESPACE, _APP, _OWNER, _REVISION, _ORDINAL, _NODE, _SCHEDULER, _CPU, _MEMORY = _BLANKS.values()
_PODS = f"/api/v1/namespaces/{_NAMESPACE}/pods"
_SINCE = "2025-01-01T00:00:00Z"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"


async def take_samples(session: aiohttp.ClientSession) -> Samples:
    """Leaves no pod behind."""

    async def write(method: str, path: str, writer: str, body: Mapping[str, object]) -> None:
        content = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": content, "User-Agent": writer}
        await send(session, method, path, msgspec.json.encode(body), headers)

    await write("POST", "/api/v1/namespaces", "kubectl", {"metadata": {"name": _NAMESPACE}})
    pod, samples = f"{_PODS}/{_NAME}", Samples()
    binding = {"metadata": {"name": _NAME}, "target": {"name": _NODE}}
    for kind in Kind:
        body = _pod(kind)
        life: dict[Stage, tuple[str, str, str, Mapping[str, object]]] = {
            Stage.QUEUED: ("POST", _PODS, "kube-controller-manager", body),
            Stage.MARKED: ("PATCH", f"{pod}/status", "kube-scheduler", _mark()),
            Stage.BOUND: ("POST", f"{pod}/binding", "kube-scheduler", binding),
            **{
                stage: ("PATCH", f"{pod}/status", "kubelet", _status(body["spec"], stage))
                for stage in (Stage.CREATING, Stage.STARTING, Stage.READY)
            },
            Stage.TERMINATING: ("DELETE", pod, "kube-controller-manager", {}),
        }
        samples[kind] = {}
        for stage, step in life.items():
            await write(*step)
            samples[kind][stage] = _with_blanks(await send(session, "GET", pod))
        await write("DELETE", pod, "kubelet", {"gracePeriodSeconds": 0})
    return samples


def _with_blanks(reply: bytes) -> list[str]:
    metadata = msgspec.json.decode(reply)["metadata"]
    version = '"resourceVersion":"{}"'
    text = (
        reply.decode()
        .strip()
        .replace(version.format(metadata["resourceVersion"]), version.format("\0version\0"))
    )
    for blank, value in {**_BLANKS, "uid": metadata["uid"]}.items():
        text = text.replace(value, f"\0{blank}\0")
    return text.split("\0")


def _pod(kind: Kind) -> dict[str, Any]:
    app = {"app.kubernetes.io/name": _APP}
    labels = {**app, "app.kubernetes.io/instance": f"{_APP}-production", "team": _NAMESPACE, "pod": _NAME}
    main = _container("main", _CPU, _MEMORY, variables=12)
    token = {
        "sources": [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    }
    spec: dict[str, Any] = {
        "schedulerName": _SCHEDULER,
        "serviceAccountName": _APP,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "containers": [main],
        "volumes": [
            {"name": "config", "configMap": {"name": f"{_APP}-config"}},
            {"name": "kube-api-access", "projected": token},
        ],
    }
    peers = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": app}}
    if kind is Kind.DEPLOYMENT:
        labels["pod-template-hash"] = _REVISION
        main["ports"] = [{"name": "http", "containerPort": 8080}]
        main["readinessProbe"] = {"httpGet": {"path": "/readyz", "port": "http"}}
        spec["containers"].append(_container("proxy", "50m", "64Mi", variables=3))
        spec["topologySpreadConstraints"] = [{**peers, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]
    elif kind is Kind.STATEFUL_SET:
        labels["controller-revision-hash"] = f"{_APP}-{_REVISION}"
        labels |= {"statefulset.kubernetes.io/pod-name": _NAME, "apps.kubernetes.io/pod-index": _ORDINAL}
        main["volumeMounts"].append({"name": "data", "mountPath": "/data"})
        spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": f"data-{_NAME}"}})
        spec["initContainers"] = [_container("prepare", "100m", "64Mi", variables=1)]
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [peers]}}
        spec |= {"hostname": _NAME, "subdomain": _APP}
    elif kind is Kind.JOB:
        for prefix in ("", "batch.kubernetes.io/"):
            labels |= {f"{prefix}controller-uid": _OWNER, f"{prefix}job-name": f"{_APP}-{_REVISION}"}
        labels["batch.kubernetes.io/job-completion-index"] = _ORDINAL
        spec |= {"restartPolicy": "Never", "tolerations": [{"key": "batch", "operator": "Exists"}]}
    else:
        labels |= {"controller-revision-hash": _REVISION, "pod-template-generation": "1"}
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [_NODE]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec |= {"affinity": {"nodeAffinity": required}, "tolerations": [{"operator": "Exists"}]}
    owner = {
        "apiVersion": "batch/v1" if kind is Kind.JOB else "apps/v1",
        "kind": kind,
        "name": f"{_APP}-{_REVISION}",
        "uid": _OWNER,
        "controller": True,
    }
    annotations = {"prometheus.io/scrape": "true", "checksum/config": 6 * _REVISION}
    metadata = {"name": _NAME, "labels": labels, "annotations": annotations, "ownerReferences": [owner]}
    return {"metadata": metadata, "spec": spec}


def _container(name: str, cpu: str, memory: str, variables: int) -> dict[str, Any]:
    return {
        "name": name,
        "image": f"registry.example.com/{_APP}/{name}:{_REVISION}",
        "env": [{"name": f"SETTING_{n}", "value": f"{_APP}.example.com/{n}"} for n in range(variables)],
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/config", "readOnly": True},
            {"name": "kube-api-access", "mountPath": _TOKEN_PATH, "readOnly": True},
        ],
    }


def _mark() -> dict[str, object]:
    message = (
        "0/5000 nodes are available: 1250 Insufficient cpu, 3750 node(s) didn't match Pod's node affinity."
    )
    mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    return {"status": {"conditions": [{**mark, "lastTransitionTime": _SINCE}]}}


def _status(spec: Mapping[str, Any], stage: Stage) -> dict[str, object]:
    runs, ready = stage is not Stage.CREATING, stage is Stage.READY
    waiting = {"waiting": {"reason": "ContainerCreating"}}

    def statuses(containers: str, state: Mapping[str, object]) -> list[dict[str, object]]:
        return [
            {
                "name": each["name"],
                "image": each["image"],
                "imageID": f"registry.example.com/{_APP}@sha256:{64 * 'a'}",
                "containerID": f"containerd://{64 * 'c'}",
                "ready": ready,
                "state": state if runs else waiting,
                "allocatedResources": each["resources"]["requests"],
                "resources": each["resources"],
                "volumeMounts": each["volumeMounts"],
            }
            for each in spec.get(containers, ())
        ]

    holds = dict.fromkeys(["PodScheduled", "PodReadyToStartContainers", "Initialized"], True)
    holds |= {"ContainersReady": ready, "Ready": ready}
    status = {
        "phase": "Running" if runs else "Pending",
        "conditions": [{"type": k, "status": str(v), "lastTransitionTime": _SINCE} for k, v in holds.items()],
        "hostIP": "192.0.2.1",
        "podIP": "198.51.100.1",
        "startTime": _SINCE,
        "initContainerStatuses": statuses("initContainers", {"terminated": {"reason": "Completed"}}),
        "containerStatuses": statuses("containers", {"running": {"startedAt": _SINCE}}),
    }
    return {"status": status}
