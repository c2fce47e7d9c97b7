"""Node objects shaped like those that a kubelet registers, for a cluster that has no kubelets."""

import hashlib
import json
from collections.abc import Mapping

_FULL_SIZE = 7000
_SINCE = "2025-01-01T00:00:00Z"
_CONDITIONS = (
    ("Ready", "True", "KubeletReady"),
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
)


def node_body(
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    full_size: bool = False,
) -> dict[str, object]:
    """A Ready Node, the same for the same arguments.

    With `full_size` it is 7 kB of JSON, most of it the list of images, as on a node in production.
    """
    status: dict[str, object] = {
        "capacity": {"cpu": "32", "memory": "128Gi", "pods": "110"},
        "allocatable": {"cpu": "31500m", "memory": "124Gi", "pods": "110"},
        "conditions": [
            {"type": kind, "status": value, "reason": reason, "lastTransitionTime": _SINCE}
            for kind, value, reason in (_CONDITIONS if full_size else _CONDITIONS[:1])
        ],
    }
    well_known = {
        "kubernetes.io/hostname": name[:63].rstrip("-."),
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
    }
    metadata = {
        "name": name,
        "labels": {**well_known, **(labels or {})},
        "annotations": {**(annotations or {})},
    }
    body: dict[str, object] = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
    if full_size:
        status["addresses"] = [{"type": "Hostname", "address": name}]
        status["nodeInfo"] = {
            "machineID": _digest(name)[:32],
            "operatingSystem": "linux",
            "architecture": "amd64",
            "containerRuntimeVersion": "containerd://2.1.4",
            "kubeletVersion": "v1.34.3",
        }
        count = round((_FULL_SIZE - _size(body)) / _size(_image(0)))
        status["images"] = [_image(index) for index in range(count)]
    return body


def _image(index: int) -> dict[str, object]:
    repository = f"registry.example.com/services/service-{index:02}"
    names = [f"{repository}@sha256:{_digest(repository)}", f"{repository}:v1.0.0"]
    return {"names": names, "sizeBytes": 100_000_000 + index}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _size(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":")))
