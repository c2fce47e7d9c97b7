"""A pod takes as much of a node as the real kube-scheduler says, to the last unit.

Each pod is bound to two nodes. By our count one has room for a probe, and the other is one unit short.
"""

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admission.wire.binding import binder_pods
from testbed.kube_scheduler import KubeScheduler
from testbed.nodes import node_body
from tests.admission.wire.bodies import decode
from tests.support.api import NODES
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually

RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
GPU = "example.com/gpu"
OVERHEAD = {"runtimeClassName": "heavy"}


def container(name, amount, resource="cpu", **fields):
    requests = {resource: str(amount)}
    resources = {"requests": requests, "limits": requests if resource == GPU else {}}
    return {"name": name, "image": "pause", "resources": resources, **fields}


def asking(*amounts, resource="cpu"):
    return {"containers": [container(f"c{n}", each, resource) for n, each in enumerate(amounts)]}


def holding(name, held, allocated):
    return {"name": name, "resources": {"requests": {"cpu": held}}, "allocatedResources": {"cpu": allocated}}


def resizing(wanted, reason):
    return asking(wanted) | {"initContainers": [SIDECAR, INIT]}, {
        "containerStatuses": [holding("c0", "3", "4")],
        "initContainerStatuses": [holding("sidecar", "5", "1"), holding("init", "20", "20")],
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
    }


SIDECAR, INIT = container("sidecar", 3, restartPolicy="Always"), container("init", 4)
ODD_CPU = ["1e0"], ["1.0001"], ["500m", "0.5"], ["1n"], ["100u", "100u"], ["1k"]
ODD_MEMORY = ["1G"], ["0.5Gi", "512Mi"], ["1073741824100m"], ["1073741823500m", "500m"], ["1Ei"]
# Each has the resource, the spec and the status.
CASES = [
    *(("cpu", asking(*amounts), None) for amounts in ODD_CPU),
    *(("memory", asking(*amounts, resource="memory"), None) for amounts in ODD_MEMORY),
    (GPU, asking(1, 2, resource=GPU), None),
    ("cpu", asking(1, 2) | {"initContainers": [INIT]}, None),
    ("cpu", asking(3, 2) | {"initContainers": [INIT]}, None),
    ("cpu", asking(2) | {"initContainers": [SIDECAR, INIT]}, None),
    ("cpu", asking(2) | {"initContainers": [INIT, SIDECAR]}, None),
    ("cpu", asking(1) | {"initContainers": [INIT]} | OVERHEAD, None),
    ("cpu", asking(20), {"phase": "Succeeded"}),
]
SINCE_1_34 = [
    ("cpu", asking(1) | {"resources": {"requests": {"cpu": "5"}}} | OVERHEAD, None),
    ("cpu", asking(1) | {"resources": {"requests": {"memory": "1Gi"}}}, None),
    *(("cpu", *resizing(wanted, reason)) for wanted in (1, 9) for reason in ("Deferred", "Infeasible")),
]


def quantity(resource, units):
    return f"{units}m" if resource == "cpu" else str(units)


def test_a_probe_fits_beside_a_pod_just_where_our_count_leaves_room(cluster):
    minor = int(cluster.get("/version")["minor"])
    heavy = {"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "2"}}}
    cluster.create(RUNTIME_CLASSES, heavy)
    cases, expected = CASES + SINCE_1_34 * (minor >= 34), {}
    for number, (resource, spec, status) in enumerate(cases):
        for spare in (1, 2):
            name = f"case-{number}-{spare}"
            add_pod(cluster, f"on-{name}", "other", nodeName=name, **spec)
            stored = cluster.patch(f"{PODS}/on-{name}/status", {"status": status or {}})
            needs = decode(
                binder_pods(lambda: minor), name, spec=stored["spec"], status=stored["status"]
            ).needs
            room = {
                "pods": "2",
                resource: quantity(resource, dict(needs.requests if needs else ()).get(resource, 0) + spare),
            }
            node = node_body(name)
            node["status"] |= {"capacity": room, "allocatable": room}
            cluster.create(NODES, node)
            probe = asking(quantity(resource, 2), resource=resource)
            add_pod(
                cluster, name, "judge", marked=False, nodeSelector={"kubernetes.io/hostname": name}, **probe
            )
            expected[name] = spare == 2

    def verdicts():
        probes = cluster.get(PODS, fieldSelector="spec.schedulerName=judge")["items"]
        tried = all(each["status"].get("conditions") for each in probes)
        return tried and {each["metadata"]["name"]: "nodeName" in each["spec"] for each in probes}

    with KubeScheduler(cluster.control_plane, SchedulerConfig("judge", confined=False, qps=5000)):
        assert eventually(verdicts, timeout=120) == expected
