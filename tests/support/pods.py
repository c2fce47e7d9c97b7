"""Pods that no scheduler looks at, marked by hand as one would."""

from shuffler.sandbox.kube_scheduler import pod_body

PODS = "/api/v1/namespaces/default/pods"
MESSAGE = "0/4 nodes are available: 1 Too many pods, 3 Insufficient cpu. preemption: 0/4 nodes are available."
DENIED = 'running Bind plugin "DefaultBinder": admission webhook "{}" denied the request: {}'
BINDER = "members.binder.nodeshuffler.io"


def add_pod(cluster, name, scheduler, cpu=20, *, marked=True, nominated=None, metadata=None, **spec):
    """A node holds one pod of the default size."""
    body = pod_body(name, scheduler, cpu)
    body["spec"] |= spec
    body["metadata"] |= metadata or {}
    cluster.create(PODS, body)
    if marked and not {"nodeName", "schedulingGates"} & spec.keys():
        mark(cluster, name, "Unschedulable", MESSAGE, nominated)


def mark(cluster, name, reason, message, nominated=None):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    status = {"conditions": [condition], "nominatedNodeName": nominated}
    cluster.patch(f"{PODS}/{name}/status", {"status": status})


def fill(cluster, *nodes):
    for node in nodes:
        add_pod(cluster, f"on-{node}", "other", nodeName=node)
