"""The sandbox is a real API server that can be stopped and started, and that cleans up after itself."""

import json
import socket

import pytest
import requests

from shuffler.errors import ShufflerError
from testbed.control_plane import ControlPlane
from testbed.nodes import node_body
from tests.support.cluster import NODES


def test_service_account_tokens_work_and_rbac_binds_them(cluster):
    cluster.kubectl("create", "serviceaccount", "nobody")
    token = cluster.kubectl("create", "token", "nobody").strip()

    def status(bearer):
        return cluster.request("GET", NODES, headers={"Authorization": f"Bearer {bearer}"}).status_code

    assert (status(token), status("wrong")) == (403, 401)


def test_the_api_server_comes_back_on_the_same_port_and_data(cluster):
    (node,) = cluster.add_nodes(1)
    recorder = cluster.record()
    cluster.control_plane.stop_apiserver()
    with pytest.raises(requests.ConnectionError):
        cluster.owners()
    cluster.control_plane.start_apiserver()
    cluster.set_owner(node, "a")
    assert recorder.writes() == [(node, None, "a")]


def test_kubectl_ignores_the_users_kubeconfig(cluster, monkeypatch, tmp_path):
    (tmp_path / "config").write_text("{not a kubeconfig")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert cluster.kubectl("config", "current-context") == "sandbox\n"


def test_a_failed_start_says_why_and_leaves_nothing():
    plane = ControlPlane(apiserver_flags=["--no-such-flag"])
    with pytest.raises(ShufflerError, match=r"kube-apiserver exited .*--no-such-flag"), plane:
        pass
    assert not plane.directory.exists()
    with socket.socket() as probe, pytest.raises(ConnectionRefusedError):
        probe.connect(("127.0.0.1", int(plane.etcd_url.rpartition(":")[2])))


def test_a_full_size_node_is_7_kb_and_the_server_knows_all_its_fields(cluster):
    body = node_body("n" * 253, labels={"zone": "a"}, full_size=True)
    assert len(json.dumps(body, separators=(",", ":"))) == pytest.approx(7000, abs=150)
    stored = cluster.create(f"{NODES}?fieldValidation=Strict", body)
    assert stored["status"]["images"] == body["status"]["images"]
    assert stored["metadata"]["labels"]["zone"] == "a"
