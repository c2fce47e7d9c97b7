"""The demo's nodes and pods. There are no kubelets, so both are only objects."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shuffler.api import keys
from shuffler.api.pods import PodDetails
from shuffler.sandbox.kube_scheduler import pod_body

ZONE, RACK, GPU = "topology.kubernetes.io/zone", "example.com/rack", "accelerator"
PODS_PER_NODE = 3
_POD_CPU = 10


def node_bodies(count: int) -> Iterator[dict[str, Any]]:
    """Three zones of two racks each, and a GPU in every 25th node."""
    room = {"cpu": str(PODS_PER_NODE * _POD_CPU + 2), "memory": "128Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    for number in range(count):
        name, rack = f"node-{number:05}", number % 6
        labels = {
            keys.HOSTNAME: name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            ZONE: f"zone-{'abc'[rack // 2]}",
            RACK: f"r{rack + 1}",
            **({} if number % 25 else {GPU: "gpu"}),
        }
        yield {"metadata": {"name": name, "labels": labels}, "status": status}


@dataclass(frozen=True)
class Stream:
    pods: int
    schedulers: Sequence[str]
    """The pods name these in turn."""
    pods_a_second: int = 100
    route_key: str | None = None
    priority_class: str | None = None

    def bodies(self) -> Iterator[dict[str, Any]]:
        for number, scheduler in zip(range(self.pods), itertools.cycle(self.schedulers)):
            body: dict[str, Any] = pod_body(
                f"{self.priority_class or 'pod'}-{number:05}", scheduler, _POD_CPU
            )
            if self.route_key:
                body["metadata"]["annotations"] = {keys.ROUTE_KEY: self.route_key}
            if self.priority_class:
                body["spec"]["priorityClassName"] = self.priority_class
            yield body


def overcommitted(pods: Iterable[PodDetails]) -> int:
    """The number of nodes. With no kubelet to turn a pod away, a double booking stays to be counted."""
    return sum(count > PODS_PER_NODE for count in Counter(pod.node for pod in pods if pod.node).values())


def is_unschedulable(pod: PodDetails) -> bool:
    return pod.wait is not None and pod.wait.unschedulable
