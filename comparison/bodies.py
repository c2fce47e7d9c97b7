"""The nodes, pods, workloads and volumes that cases are made of. A node has 31.5 cores unless told."""

from collections.abc import Mapping
from typing import Any

from shuffler.admin.group_config import member_name
from shuffler.api import keys
from testbed.nodes import node_body
from testbed.programs import GROUP

Body = dict[str, Any]

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
PRIORITIES = {"low": 0, "middle": 100, "high": 1000}
UNROUTED = {keys.ROUTE: "false"}  # Such a pod stays with the first member.
LOCAL: Body = {
    "kind": "StorageClass",
    "metadata": {"name": "local"},
    "provisioner": "kubernetes.io/no-provisioner",
    "volumeBindingMode": "WaitForFirstConsumer",
}
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ZONES = 3
_MEMBERS = 4


def node_name(number: int) -> str:
    return f"node-{number:02}"


def node(number: int, cores: float = 31.5, pin: str | None = None) -> Body:
    labels = {ZONE: f"zone-{number % _ZONES}"}
    body: Body = node_body(node_name(number), labels=labels, annotations={keys.PIN: pin} if pin else {})
    body["status"]["allocatable"]["cpu"] = str(cores)
    return body


def nodes(count: int) -> list[Body]:
    """The first quarter is the first member's, and so on. Pins mean nothing to one scheduler."""
    return [node(n, pin=member_name(GROUP, 1 + n * _MEMBERS // count)) for n in range(count)]


def template(
    app: str,
    cores: float,
    *,
    priority: str = "low",
    labels: Mapping[str, str] | None = None,
    port: int = 0,
    claim: str = "",
    extended: str = "",
    **spec: object,
) -> Body:
    """Of the pods of one workload. Each takes a second to end."""
    one_of = {extended: "1"} if extended else {}
    container = {
        "name": "main",
        "image": "pause",
        "resources": {"requests": {"cpu": str(cores), **one_of}, "limits": one_of},
        "ports": [{"containerPort": port, "hostPort": port}] if port else [],
    }
    return {
        "metadata": {"labels": {"app": app, **(labels or {})}},
        "spec": {
            "priorityClassName": priority,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}] if claim else [],
            **spec,
        },
    }


def pod(name: str, of: Body, **spec: object) -> Body:
    return {"kind": "Pod", "metadata": {**of["metadata"], "name": name}, "spec": {**of["spec"], **spec}}


def pods(count: int, of: Body) -> list[Body]:
    return [pod(f"{_app(of)}-{number}", of) for number in range(count)]


def deployment(replicas: int, of: Body) -> Body:
    spec = {"replicas": replicas, "selector": _selector(_app(of)), "template": of}
    return {"kind": "Deployment", "metadata": {"name": _app(of)}, "spec": spec}


def stateful_set(replicas: int, of: Body, policy: str) -> Body:
    """Each pod gets a claim for a local volume."""
    body: Body = deployment(replicas, of) | {"kind": "StatefulSet"}
    claims = [{"metadata": {"name": "data"}, "spec": local_claim("data")["spec"]}]
    body["spec"] |= {"serviceName": "none", "podManagementPolicy": policy, "volumeClaimTemplates": claims}
    return body


def job(parallelism: int, of: Body) -> Body:
    never = of | {"spec": {**of["spec"], "restartPolicy": "Never"}}
    spec = {"parallelism": parallelism, "template": never}
    return {"kind": "Job", "metadata": {"name": _app(of)}, "spec": spec}


def spread(app: str, key: str) -> Body:
    """This, `apart` and `near` are fields of a pod's spec."""
    rule = _term(app, key) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule]}


def apart(app: str, key: str) -> Body:
    return {"affinity": {"podAntiAffinity": {_REQUIRED: [_term(app, key)]}}}


def near(app: str, key: str) -> Body:
    return {"affinity": {"podAffinity": {_REQUIRED: [_term(app, key)]}}}


def local_volume(name: str, on: str) -> Body:
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [on]}]}
    where = {"local": {"path": f"/mnt/{name}"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    return _volume(name, "ReadWriteOnce", storageClassName="local", **where)


def local_claim(name: str) -> Body:
    return _claim(name, "ReadWriteOnce", storageClassName="local")


def exclusive_claim(name: str) -> list[Body]:
    """A ReadWriteOncePod claim and its volume, which any node can reach."""
    csi = {"driver": "disk.example.com", "volumeHandle": name}
    return [_volume(name, "ReadWriteOncePod", csi=csi), _claim(name, "ReadWriteOncePod", volumeName=name)]


def _volume(name: str, mode: str, **spec: object) -> Body:
    spec |= {"accessModes": [mode], "capacity": {"storage": "1Gi"}}
    return {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def _claim(name: str, mode: str, **spec: object) -> Body:
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def _app(of: Body) -> str:
    return str(of["metadata"]["labels"]["app"])


def _selector(app: str) -> Body:
    return {"matchLabels": {"app": app}}


def _term(app: str, key: str) -> Body:
    return {"topologyKey": key, "labelSelector": _selector(app)}
