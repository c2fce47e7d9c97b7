"""Bodies of pods and volumes, and a way to create them that leaves nothing behind."""

from tests.admission.pods import REQUIRED, pods_in

NAMESPACES, VOLUMES = "/api/v1/namespaces", "/api/v1/persistentvolumes"
CSI_NODES, STORAGE_CLASSES = (f"/apis/storage.k8s.io/v1/{kind}" for kind in ("csinodes", "storageclasses"))
DRIVER, GPU = "disks.example.com", "example.com/gpu"
BIND_COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}


def claims_in(namespace):
    return f"{NAMESPACES}/{namespace}/persistentvolumeclaims"


def container(name="main", requests=(), **fields):
    requests = {resource: str(amount) for resource, amount in dict(requests).items()}
    limits = {name: amount for name, amount in requests.items() if "/" in name or "pages" in name}
    return {"name": name, "image": "pause", "resources": {"requests": requests, "limits": limits}, **fields}


def requesting(requests):
    return {"containers": [container(requests=requests)]}


def required(kind, *terms):
    return {"affinity": {kind: {REQUIRED: terms}}}


def mounting(*claims):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]}


def volume(name, mode="ReadWriteOnce", **source):
    """Of DRIVER, unless another source is given."""
    source = source or {"csi": {"driver": DRIVER, "volumeHandle": name}}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": [mode], **source}
    return VOLUMES, {"metadata": {"name": name}, "spec": spec}


def claim(namespace, name, mode="ReadWriteOnce", **spec):
    metadata = {"name": name, "annotations": BIND_COMPLETED if "volumeName" in spec else {}}
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, **spec}
    return claims_in(namespace), {"metadata": metadata, "spec": spec}


def bound_claim(namespace, name, mode="ReadWriteOnce", **source):
    return [volume(name, mode, **source), claim(namespace, name, mode, volumeName=name)]


def attach_limits(node, limits):
    """By driver. None is no limit."""
    drivers = [
        {"name": driver, "nodeID": node, **({} if count is None else {"allocatable": {"count": count}})}
        for driver, count in limits.items()
    ]
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    return CSI_NODES, {"metadata": {"name": node, "annotations": migrated}, "spec": {"drivers": drivers}}


def bind(cluster, namespace, name, node, **params):
    """Returns the response."""
    binding = {"metadata": {"name": name}, "target": {"name": node}}
    return cluster.request("POST", f"{pods_in(namespace)}/{name}/binding", json=binding, params=params)


def is_unschedulable(pod):
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ()))
