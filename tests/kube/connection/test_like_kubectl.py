"""Given the same kubeconfig user, we and the real kubectl present the same credentials, or both refuse."""

import base64
import json
import os
import signal
from contextlib import suppress

import pytest
from aiohttp import web

from shuffler.errors import ShufflerError
from tests.kube.connection.kubeconfigs import certificate_user, exec_user, send_once

V1BETA1 = "client.authentication.k8s.io/v1beta1"
PLUGIN = "issue(token='plugin')"
OIDC = {"name": "oidc", "config": {"client-id": "me", "idp-issuer-url": "https://127.0.0.1"}}


async def presented(request):
    certificate = request.transport.get_extra_info("peercert") or {}
    names = [name for _, name in certificate.get("subjectAltName", ())]
    return web.Response(text=" ".join([*names, *request.headers.getall("Authorization", ())]))


@pytest.fixture
async def both(serve, kubeconfig, kubectl):
    """The certificate's name and the Authorization header that both present. None if both refuse."""
    server = await serve(presented)

    async def ask(user, **cluster):
        path = kubeconfig(server.cluster | cluster, user)
        reference = await kubectl(path)
        try:
            ours = (await send_once(path)).body
        except ShufflerError:
            if reference is None:
                return None
            raise
        assert ours == reference
        return ours.decode()

    return ask


@pytest.fixture
def certificate(authority):
    return certificate_user(authority.issue_cert("me.test"))


def printing(**credential):
    return exec_user(f"print({json.dumps(credential)!r})")


async def test_static_credentials_win_and_the_plugin_is_not_run(both, certificate, tmp_path):
    plugin = exec_user(f"open({str(tmp_path / 'ran')!r}, 'w'); {PLUGIN}")
    assert await both(certificate | plugin) == "me.test"
    assert await both(certificate | exec_user("", command="not-installed")) == "me.test"
    assert await both({"token": "static"} | plugin) == "Bearer static"
    assert await both({"username": "me", "password": "x"} | plugin) == "Basic bWU6eA=="
    assert not (tmp_path / "ran").exists()


async def test_a_certificate_goes_along_with_a_token(both, certificate):
    claims = base64.urlsafe_b64encode(b'{"exp": 9999999999}').decode().rstrip("=")
    token = f"e30.{claims}.c2ln"
    oidc = {"auth-provider": OIDC | {"config": OIDC["config"] | {"id-token": token}}}
    assert await both(certificate | oidc) == f"me.test Bearer {token}"
    assert await both(certificate | oidc | {"token": "static"}) == "me.test Bearer static"


@pytest.mark.parametrize("file", ["missing", "empty", "."])
async def test_a_token_stands_in_for_an_unusable_token_file(both, tmp_path, file):
    (tmp_path / "empty").touch()
    assert await both({"token": "static", "tokenFile": file}) == "Bearer static"


async def test_a_key_without_a_certificate_is_not_read(both):
    assert await both({"client-key": "missing"} | exec_user(PLUGIN)) == "Bearer plugin"


async def test_a_plugins_stderr_is_only_a_message(both):
    assert await both(exec_user(rf"os.write(2, b'caf\xe9\n'); {PLUGIN}")) == "Bearer plugin"


async def test_a_plugin_is_done_when_it_has_exited(both, tmp_path):
    children = tmp_path / "children"
    start = f"sleep 60 >/dev/null & echo $! >> {children}"
    try:
        assert await both(exec_user(f"os.system({start!r}); {PLUGIN}")) == "Bearer plugin"
    finally:
        for pid in children.read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


async def test_a_plugin_may_issue_a_certificate_and_a_token(both, authority):
    leaf = authority.issue_cert("me.test")
    certificate, key = leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()
    pair = f"clientCertificateData={certificate!r}, clientKeyData={key!r}"
    assert await both(exec_user(f"issue({pair})")) == "me.test"
    assert await both(exec_user(f"issue({pair}, token='plugin')")) == "me.test Bearer plugin"


@pytest.mark.parametrize(
    "fields",
    [{"provideClusterInfo": True}, {"apiVersion": V1BETA1, "interactiveMode": None}],
    ids=["with the cluster", "v1beta1"],
)
async def test_a_plugin_is_told_the_same(both, fields):
    user = exec_user(
        "info = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        "issue(token=json.dumps([info, os.environ['HOME'], os.getcwd(), sys.stdin.read()], sort_keys=True))",
        env=[{"name": "HOME", "value": "/elsewhere"}, {"name": "KUBERNETES_EXEC_INFO", "value": "stale"}],
        **fields,
    )
    extensions = [
        {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "ours"}},
        {"name": "another", "extension": {"audience": "theirs"}},
    ]
    cluster = {"extensions": extensions, "disable-compression": True, "tls-server-name": "127.0.0.1"}
    info, home, *_ = json.loads((await both(user, **cluster)).removeprefix("Bearer "))
    assert (home, info["spec"]["interactive"]) == ("/elsewhere", False)
    assert ("cluster" in info["spec"]) == ("provideClusterInfo" in fields)


async def test_a_command_is_found_beside_the_kubeconfig_or_on_our_own_path(both, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/login").symlink_to(exec_user("")["exec"]["command"])
    assert await both(exec_user(PLUGIN, command="bin/login")) == "Bearer plugin"
    its_path = [{"name": "PATH", "value": str(tmp_path / "bin")}]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await both(exec_user(PLUGIN, command="login", env=its_path)) is None


async def test_an_answer_needs_no_kind(both):
    user = printing(apiVersion="client.authentication.k8s.io/v1", status={"token": "plugin"})
    assert await both(user) == "Bearer plugin"


REFUSED = {
    "another version": printing(apiVersion=V1BETA1, kind="ExecCredential", status={"token": "plugin"}),
    "no version": printing(kind="ExecCredential", status={"token": "plugin"}),
    "no status": printing(apiVersion="client.authentication.k8s.io/v1", kind="ExecCredential"),
    "half a pair": exec_user("issue(token='plugin', clientKeyData='key')"),
    "a bad pair": exec_user("issue(clientCertificateData='certificate', clientKeyData='key')"),
    "an expiry without a zone": exec_user("issue(token='plugin', expirationTimestamp='2999-01-01T00:00:00')"),
    "a version that is gone": exec_user(PLUGIN, apiVersion="client.authentication.k8s.io/v1alpha1"),
    "a prompt without a terminal": exec_user(PLUGIN, interactiveMode="Always"),
    **{f"the mode {mode}": exec_user(PLUGIN, interactiveMode=mode) for mode in ("never", False, None)},
    "an answer and a failure": exec_user(f"{PLUGIN}; sys.exit(1)"),
}


@pytest.mark.parametrize("case", REFUSED)
async def test_a_plugin_that_breaks_the_protocol_is_refused(both, case):
    assert await both(REFUSED[case]) is None
