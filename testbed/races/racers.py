"""Real kube-schedulers that all want the same nodes, and small nodes for them to fill."""

from collections.abc import Mapping
from typing import Any

from shuffler.admin.scheduler_config import MEMBER_QPS, SchedulerConfig
from shuffler.kube.resources import NODES
from testbed.cluster import Cluster
from testbed.nodes import node_body

_MOST_ALLOCATED = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}


def packing(**fields: object) -> dict[str, object]:
    """A KubeSchedulerConfiguration that prefers the fullest node, so schedulers that have it choose alike."""
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaseDuration": "10m", "renewDeadline": "9m"},  # To outlast the API server.
        "profiles": [{"pluginConfig": [_MOST_ALLOCATED]}],
        **fields,
    }


def racer(name: str, **fields: object) -> SchedulerConfig:
    """It has no partition."""
    return SchedulerConfig(name, confined=False, qps=MEMBER_QPS, base=packing(**fields))


def small_node(name: str, cores: int, labels: Mapping[str, str] | None = None) -> dict[str, Any]:
    body: dict[str, Any] = node_body(name, labels=labels)
    body["status"]["allocatable"]["cpu"] = str(cores)
    return body


async def add_nodes(cluster: Cluster, cores: Mapping[str, int]) -> None:
    for name, count in cores.items():
        await cluster.create(NODES, small_node(name, count))
