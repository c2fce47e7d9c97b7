"""The ways of connecting and logging in, against the real API server."""

import asyncio
import json
import os
import secrets
import shutil

import pytest

from shuffler.kube.http import connect
from shuffler.kube.transport import Request
from tests.kube.connection.kubeconfigs import certificate_user, exec_user
from tests.support.waiting import eventually_equal

WHO_AM_I = Request(
    "POST",
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    timeout=60,
    body=b'{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}',
)


async def who_am_i(connection):
    response = await connection.send(WHO_AM_I)
    assert response.status == 201, response.body
    return json.loads(response.body)["status"]["userInfo"]


@pytest.fixture
def entry(control_plane):
    return {"server": control_plane.url, "certificate-authority": str(control_plane.ca_file)}


@pytest.fixture
def service_account(control_plane):
    """Its user name and a token."""
    name = f"account-{secrets.token_hex(4)}"
    control_plane.kubectl("create", "serviceaccount", name)
    yield f"system:serviceaccount:default:{name}", control_plane.kubectl("create", "token", name)
    control_plane.kubectl("delete", "serviceaccount", name)


async def test_a_pod_follows_its_rotating_token(control_plane, service_account, tmp_path, monkeypatch):
    username, token = service_account
    mount = tmp_path / "serviceaccount"
    mount.mkdir()
    shutil.copy(control_plane.ca_file, mount / "ca.crt")
    (mount / "namespace").write_text("shuffler-system")
    (mount / "token").write_text("expired")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    heard = []

    async with connect(on_response=lambda *labels: heard.append(labels)) as connection:
        (mount / "token").write_text(token)
        assert (await who_am_i(connection))["username"] == username

    assert (connection.server, connection.namespace) == (control_plane.url, "shuffler-system")
    assert heard == [(code, "POST", f"127.0.0.1:{control_plane.port}") for code in ("401", "201")]


async def test_a_watch_opens_with_the_rotated_token_file(control_plane, entry, kubeconfig, tmp_path):
    (tmp_path / "token").write_text("expired")
    params = {"watch": "true", "resourceVersion": "0", "fieldSelector": "metadata.name=default"}
    async with connect(kubeconfig(entry, {"tokenFile": "token"})) as connection:
        (tmp_path / "token").write_text(control_plane.token)
        async with connection.stream(Request("GET", "/api/v1/namespaces", 60, params)) as response:
            event = json.loads(await anext(response.lines))
    assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", "default")


async def test_a_plugin_runs_again_when_its_token_is_refused(control_plane, entry, kubeconfig, tmp_path):
    marker = str(tmp_path / "ran")
    user = exec_user(
        f"issue(token={control_plane.token!r} if os.path.exists({marker!r}) else 'expired')\n"
        f"open({marker!r}, 'w')"
    )
    codes = []
    async with connect(
        kubeconfig(entry, user), on_response=lambda code, *_: codes.append(code)
    ) as connection:
        assert (await who_am_i(connection))["username"] == "admin"
    assert codes == ["401", "201"]


async def test_a_certificate_that_the_server_does_not_know_never_gets_the_plugins_identity(
    control_plane, entry, kubeconfig, authority
):
    user = certificate_user(authority.issue_cert("me.test")) | exec_user(
        f"issue(token={control_plane.token!r})"
    )
    async with connect(kubeconfig(entry, user)) as connection:
        assert "system:anonymous" in (await connection.send(WHO_AM_I)).body.decode()


async def test_a_token_serves_until_its_token_file_appears(
    control_plane, entry, service_account, kubeconfig, tmp_path, monkeypatch
):
    monkeypatch.setattr("shuffler.kube.connection.credentials.REREAD_PERIOD", 0)
    username, token = service_account
    user = {"token": control_plane.token, "tokenFile": "token"}
    async with connect(kubeconfig(entry, user)) as connection, asyncio.timeout(60):
        assert (await who_am_i(connection))["username"] == "admin"
        (tmp_path / "token").write_text(token)
        while (seen := (await who_am_i(connection))["username"]) == "admin":
            pass
        (tmp_path / "token").unlink()
        assert [seen] + [(await who_am_i(connection))["username"] for _ in range(3)] == [username] * 4


def test_the_controller_runs_on_a_plugins_token_and_never_imports_kubernetes(
    cluster, controller, entry, kubeconfig, tmp_path
):
    (tmp_path / "kubernetes.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    path = kubeconfig(entry, exec_user(f"issue(token={cluster.control_plane.token!r})"))
    cluster.add_scheduler("a")
    cluster.add_nodes(2)
    # Its child processes would find the stand-in too.
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    controller(kubeconfig=path, env={"PYTHONPATH": search})
    eventually_equal(cluster.sizes, {"a": 2})
    assert not (tmp_path / "imported").exists()


async def test_a_proxy_and_tls_server_name_reach_a_server_by_another_name(
    control_plane, entry, kubeconfig, relay
):
    proxy = await relay(control_plane.port, tunnel=True)
    entry |= {
        "server": "https://api.test",
        "proxy-url": f"http://127.0.0.1:{proxy.port}",
        "tls-server-name": "kubernetes.default.svc",
    }
    async with connect(kubeconfig(entry, {"token": control_plane.token})) as connection:
        assert (await who_am_i(connection))["username"] == "admin"


async def test_impersonation_is_honoured(control_plane, entry, kubeconfig):
    user = {
        "token": control_plane.token,
        "as": "viewer",
        "as-uid": "7",
        "as-groups": ["a", "b"],
        "as-user-extra": {"example.com/scope": ["x", "y"]},
    }
    async with connect(kubeconfig(entry, user)) as connection:
        assert await who_am_i(connection) == {
            "username": "viewer",
            "uid": "7",
            "groups": ["a", "b", "system:authenticated"],
            "extra": {"example.com/scope": ["x", "y"]},
        }
