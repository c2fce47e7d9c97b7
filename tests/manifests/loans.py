"""Asks for a loan as a scheduler would, and reads back what became of it."""

import json

from shuffler.api import keys
from tests.support.api import PARTITIONS

# Not `default`, where all Events that are not about a pod go.
NAMESPACE = "/api/v1/namespaces/kube-public"


def mark_unschedulable(cluster, path):
    mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    cluster.patch(f"{path}/status", {"status": {"conditions": [mark]}})


def add_pod_that_needs(cluster, node, scheduler):
    """Returns its path."""
    spec = {
        "schedulerName": scheduler,
        "containers": [{"name": "main", "image": "none"}],
        "nodeSelector": {"kubernetes.io/hostname": node},
        "tolerations": [{"operator": "Exists"}],
    }
    cluster.create(f"{NAMESPACE}/pods", {"metadata": {"name": "stranded"}, "spec": spec})
    mark_unschedulable(cluster, path := f"{NAMESPACE}/pods/stranded")
    return path


def home_and_owner(cluster, node):
    annotations = cluster.metadata()[node]["annotations"]
    return json.loads(annotations.get(keys.LOAN, "{}")).get("home"), annotations.get(keys.OWNER)


def loans_ready(cluster, scheduler):
    """That NodePartition's condition. Empty while there is none."""
    response = cluster.request("GET", f"{PARTITIONS}/{scheduler}")
    conditions = response.json().get("status", {}).get("conditions", []) if response.ok else []
    return next((each for each in conditions if each["type"] == "LoansReady"), {})
