"""The shipped RBAC, pods, and a proxy that connects as the participants' ServiceAccount."""

import json
from pathlib import Path

import pytest

from tests.support.api import NODES
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
PODS = "/api/v1/namespaces/default/pods"


def add_pod(cluster, name, scheduler="a", **spec):
    spec = {"schedulerName": scheduler, "containers": [{"name": "c", "image": "c"}], **spec}
    return cluster.create(PODS, {"metadata": {"name": name}, "spec": spec})


def may_change(cluster, token, node, patch):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
    reply = cluster.request("PATCH", f"{NODES}/{node}?dryRun=All", data=json.dumps(patch), headers=headers)
    assert reply.ok or "a participant may" in reply.text, reply.text
    return reply.ok


@pytest.fixture(scope="session")
def manifests(control_plane):
    return control_plane.kubectl("kustomize", ROOT / "manifests/participant")


@pytest.fixture
def token(cluster, manifests):
    cluster.kubectl("create", "--warnings-as-errors", "--validate=false", "--filename=-", stdin=manifests)
    account = "/api/v1/namespaces/node-shuffler-participants/serviceaccounts/participant"
    return cluster.create(f"{account}/token", {"spec": {}})["status"]["token"]


@pytest.fixture
def proxy(cluster, token, tmp_path):
    cluster.add_node("probe")
    eventually(lambda: not may_change(cluster, token, "probe", {"spec": {"unschedulable": True}}))
    cluster.delete_nodes("probe")
    with Proxy(cluster.control_plane, tmp_path / "proxy.kubeconfig") as proxy:
        proxy.token = token
        yield proxy
