"""Lets a test install the manifests on the shared control plane."""

import functools

import pytest

from tests.manifests import rendering

_OURS = "labelSelector=app.kubernetes.io/name+in+(node-shuffler,node-shuffler-router)"
_CLUSTER_WIDE = (
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "/apis/rbac.authorization.k8s.io/v1/clusterroles",
)
_NAMESPACED = {
    "/api/v1": ("serviceaccounts", "configmaps", "secrets", "services"),
    "/apis/apps/v1": ("deployments",),
    "/apis/policy/v1": ("poddisruptionbudgets",),
    "/apis/rbac.authorization.k8s.io/v1": ("rolebindings", "roles"),
}


def _delete_namespace(cluster, name):
    """No controller manager is there to finish that."""
    path = f"/api/v1/namespaces/{name}"
    if cluster.get(path)["status"]["phase"] == "Active":
        cluster.delete(path)
    cluster.request("PUT", f"{path}/finalize", json=cluster.get(path) | {"spec": {}}).raise_for_status()


@pytest.fixture
def namespaces(cluster):
    """Reads the phase of each namespace that the test made. Afterwards removes those, and all our objects."""

    def phases():
        items = cluster.get("/api/v1/namespaces")["items"]
        return {each["metadata"]["name"]: each["status"]["phase"] for each in items}

    if "node-shuffler" in phases():  # Another test on this control plane has left it.
        _delete_namespace(cluster, "node-shuffler")
    before = phases()

    def made():
        return {name: phase for name, phase in phases().items() if name not in before}

    yield made
    for collection in _CLUSTER_WIDE:
        cluster.delete(f"{collection}?{_OURS}")
    for namespace in ("default", *made()):
        cluster.delete(f"/api/v1/namespaces/{namespace}/secrets?labelSelector=owner%3Dhelm")
        for group, resources in _NAMESPACED.items():
            for resource in resources:
                cluster.delete(f"{group}/namespaces/{namespace}/{resource}?{_OURS}")
    for namespace in made():
        _delete_namespace(cluster, namespace)
    assert made() == {}


@pytest.fixture
def helm(cluster, namespaces):
    return functools.partial(rendering.helm, kubeconfig=cluster.kubeconfig)
