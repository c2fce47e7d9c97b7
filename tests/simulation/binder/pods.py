"""The simulation's pods and nodes, and which pods cannot be together. None of this uses the binder's code."""

from dataclasses import dataclass

PODS = "/api/v1/namespaces/default/pods"
CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"
HOST, ZONE = "kubernetes.io/hostname", "zone"
CPUS, MOST_PODS = 4, 3  # Of each node.
KUBELETS_RULES = "cpu", "pods", "port"


def labels_of(node):
    """A node's name is its zone and a number."""
    return {HOST: node, ZONE: node[0]}


def node_body(name):
    allocatable = {"cpu": str(CPUS), "pods": str(MOST_PODS)}
    return {"metadata": {"name": name, "labels": labels_of(name)}, "status": {"allocatable": allocatable}}


def claim_body(name):
    return {"metadata": {"name": name}, "spec": {"accessModes": ["ReadWriteOncePod"]}}


@dataclass(frozen=True, eq=False)
class Pod:
    name: str
    scheduler: str
    cpu: int = 1
    priority: int = 0
    port: int = 0
    app: str = "plain"
    avoids: tuple = ()  # An app, and a topology key.
    claim: str = ""
    spreads_by: str = ""  # A topology key. Only scripts use it, so `conflicts` does not know it.

    def body(self):
        container = {"name": "main", "resources": {"requests": {"cpu": str(self.cpu)}}}
        spec = {"schedulerName": self.scheduler, "priority": self.priority, "containers": [container]}
        if self.port:
            container["ports"] = [{"containerPort": self.port, "hostPort": self.port, "protocol": "TCP"}]
        if self.avoids:
            term = {"labelSelector": {"matchLabels": {"app": self.avoids[0]}}, "topologyKey": self.avoids[1]}
            spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        if self.spreads_by:
            rule = {"labelSelector": {"matchLabels": {"app": self.app}}, "topologyKey": self.spreads_by}
            spec["topologySpreadConstraints"] = [rule | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
        if self.claim:
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": self.claim}}]
        return {"metadata": {"name": self.name, "labels": {"app": self.app}}, "spec": spec}


def conflicts(pod, node, placed):
    """Each rule that the pod would break on the node, with the pods in its way. `placed` has their nodes."""
    neighbours = [other for other, there in placed.items() if there == node]
    if pod.cpu + sum(other.cpu for other in neighbours) > CPUS:
        yield "cpu", neighbours
    if len(neighbours) >= MOST_PODS:
        yield "pods", neighbours
    for other, there in placed.items():
        if pod.port and (other.port, there) == (pod.port, node):
            yield "port", [other]
        if pod.claim and other.claim == pod.claim:
            yield "claim", [other]
        for one, another in ((pod, other), (other, pod)):
            if one.avoids and one.avoids[0] == another.app and _together(node, there, one.avoids[1]):
                yield "anti-affinity", [other]


def fits(pod, node, placed):
    return not any(conflicts(pod, node, placed))


def _together(one, other, key):
    return labels_of(one)[key] == labels_of(other)[key]
