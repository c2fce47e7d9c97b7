"""The ways of connecting and logging in, against the real API server."""

import json
import secrets
import shutil

import pytest

from shuffler.kube.http import connect
from shuffler.kube.transport import Request
from tests.kube.connection.kubeconfigs import exec_user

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
