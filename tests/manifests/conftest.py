"""Lets a test install the manifests on the shared control plane."""

import functools

import pytest

from tests.manifests import rendering


@pytest.fixture
def namespaces(cluster):
    """Reads the phase of each namespace that the test has made."""

    def phases():
        items = cluster.get("/api/v1/namespaces")["items"]
        return {each["metadata"]["name"]: each["status"]["phase"] for each in items}

    before = phases()
    return lambda: {name: phase for name, phase in phases().items() if name not in before}


@pytest.fixture
def helm(cluster):
    return functools.partial(rendering.helm, kubeconfig=cluster.kubeconfig)
