"""Pods that no scheduler looks at, marked by hand as one would."""

from shuffler.sandbox.kube_scheduler import pod_body

PODS = "/api/v1/namespaces/default/pods"
MESSAGE = "0/4 nodes are available"


def add_pod(cluster, name, scheduler, cpu=20, *, marked=True, nominated=None, metadata=None, **spec):
    """A node holds one pod of the default size."""
    body = pod_body(name, scheduler, cpu)
    body["spec"] |= spec
    body["metadata"] |= metadata or {}
    cluster.create(PODS, body)
    if marked and not {"nodeName", "schedulingGates"} & spec.keys():
        mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": MESSAGE}
        status = {"conditions": [mark], "nominatedNodeName": nominated}
        cluster.patch(f"{PODS}/{name}/status", {"status": status})


def fill(cluster, *nodes):
    for node in nodes:
        add_pod(cluster, f"on-{node}", "other", nodeName=node)
