"""Credential plugins are run when needed, once for everybody, and cannot hang or outlive us."""

import asyncio
import base64
import json
import logging
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiohttp import web
from msgspec.structs import replace

from shuffler.kube.connection import credentials, plugin
from shuffler.kube.errors import UnreachableError
from shuffler.kube.http import connect
from tests.kube.connection.kubeconfigs import GET, exec_user, send_once


def counting(tmp_path, **status):
    """Issues secret-1, secret-2 and so on."""
    return exec_user(
        f"runs = open({str(tmp_path / 'runs')!r}, 'a'); runs.write('x')\n"
        f"issue(token=f'secret-{{runs.tell()}}', **{status!r})"
    )


def hanging(port):
    """It and a child of its own hold a connection to `port` open for as long as either lives."""
    return exec_user(
        f"import socket; held = socket.create_connection(('127.0.0.1', {port}))\n"
        "os.fork(); held.sendall(b'x'); held.recv(1)"
    )


@pytest.fixture
async def witness():
    """A port, and a future reader of the first connection to it."""
    connected = asyncio.get_running_loop().create_future()
    listener = await asyncio.start_server(lambda *streams: connected.set_result(streams), "127.0.0.1", 0)
    yield listener.sockets[0].getsockname()[1], connected
    listener.close()
    connected.result()[1].close()


async def test_many_401s_run_the_plugin_once_and_log_no_token(serve, kubeconfig, tmp_path, caplog):
    async def refuse_first(request):
        return web.Response(status=401 if request.headers["Authorization"] == "Bearer secret-1" else 200)

    caplog.set_level(logging.DEBUG)
    asyncio.get_running_loop().set_debug(True)
    server = await serve(refuse_first)
    async with connect(kubeconfig(server.cluster, counting(tmp_path))) as connection:
        responses = await asyncio.gather(*(connection.send(GET) for _ in range(8)))
    assert [response.status for response in responses] == [200] * 8
    assert sorted(server.tokens) == ["secret-1"] * 8 + ["secret-2"] * 8
    assert "execute program" in caplog.text
    assert "secret-" not in caplog.text


async def test_an_expiring_token_is_renewed_while_requests_go_on(serve, kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SHORTEST_PERIOD", 0)
    server = await serve()
    user = counting(tmp_path, expirationTimestamp=datetime.now(UTC).isoformat())
    async with connect(kubeconfig(server.cluster, user)) as connection, asyncio.timeout(60):
        while "secret-2" not in server.tokens:
            await connection.send(GET)
    assert server.tokens[:2] == ["secret-1", "secret-1"]


async def test_a_plugin_gets_its_environment_and_cluster_and_may_issue_a_certificate(
    serve, kubeconfig, authority, tmp_path
):
    server = await serve()
    pem = authority.issue_cert("me.test").private_key_and_cert_chain_pem.bytes().decode()
    user = exec_user(
        "cluster = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']\n"
        "pem = os.environ['PEM']\n"
        "issue(token=cluster['certificate-authority-data'], clientCertificateData=pem, clientKeyData=pem)",
        env=[{"name": "PEM", "value": pem}],
        provideClusterInfo=True,
    )
    # A command with a slash is relative to the kubeconfig.
    user["exec"]["command"] = "./login"
    (tmp_path / "login").symlink_to(Path(sys.executable))
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    cluster = {"server": server.cluster["server"], "certificate-authority": "ca.crt"}

    assert (await send_once(kubeconfig(cluster, user))).body == b"me.test"
    assert server.tokens == [server.cluster["certificate-authority-data"]]


async def test_a_failing_plugin_is_reported_and_tried_again(serve, kubeconfig, tmp_path):
    server = await serve()
    session = tmp_path / "session"
    user = exec_user(
        f"if not os.path.exists({str(session)!r}): sys.exit('your session expired\\nlog in again')\n"
        "issue(token='token')"
    )
    async with connect(kubeconfig(server.cluster, user)) as connection:
        with pytest.raises(UnreachableError, match=r"failed: .* session expired log in again;"):
            await connection.send(GET)
        session.touch()
        await connection.send(GET)
    assert server.tokens == ["token"]


@pytest.mark.parametrize(
    ("script", "cause"), [("print('hunter2')", "decode"), ("issue()", "neither a token")]
)
async def test_a_useless_answer_is_reported_but_not_quoted(serve, kubeconfig, script, cause):
    server = await serve()
    with pytest.raises(UnreachableError, match=cause) as raised:
        await send_once(kubeconfig(server.cluster, exec_user(script)))
    assert "hunter2" not in str(raised.value)
    assert server.requests == []


async def test_a_hung_plugin_times_out_and_dies_with_its_children(serve, kubeconfig, witness, monkeypatch):
    port, connected = witness
    server = await serve()
    loop = asyncio.get_running_loop()
    async with connect(kubeconfig(server.cluster, hanging(port))) as connection:
        sending = asyncio.create_task(connection.send(GET))
        reader, _ = await connected
        await reader.readexactly(2)
        real_time = loop.time
        monkeypatch.setattr(loop, "time", lambda: real_time() + plugin.TIMEOUT)
        with pytest.raises(UnreachableError, match="failed: no answer in 30s"):
            await sending
        assert await asyncio.wait_for(reader.read(), 20) == b""


async def test_a_request_gives_up_on_a_hung_plugin_and_closing_kills_it(serve, kubeconfig, witness):
    port, connected = witness
    server = await serve()
    async with connect(kubeconfig(server.cluster, hanging(port))) as connection:
        with pytest.raises(UnreachableError, match="no answer from credential plugin"):
            await connection.send(replace(GET, timeout=0.01))
        reader, _ = await connected
        await reader.readexactly(2)
    assert await asyncio.wait_for(reader.read(), 20) == b""


def _expired_jwt(subject):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": subject, "exp": 1}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


@pytest.fixture
async def oidc(serve):
    """An issuer that rotates refresh tokens and doubles as the API server, and a provider config for it."""

    async def handler(request):
        if request.path.endswith("openid-configuration"):
            return web.json_response({"token_endpoint": f"{request.url.origin()}/token"})
        if request.path == "/token":
            used = (await request.post())["refresh_token"]
            return web.json_response(
                {"access_token": "-", "id_token": _expired_jwt(used), "refresh_token": used + "+"}
            )
        return web.Response(status=200 if server.tokens[-1] == _expired_jwt("refresh+") else 401)

    server = await serve(handler)
    config = {"client-id": "me", "id-token": _expired_jwt(""), "refresh-token": "refresh"}
    return server, config | {"idp-issuer-url": server.cluster["server"]}


async def test_an_oidc_token_is_refreshed_without_rewriting_the_kubeconfig(oidc, kubeconfig):
    server, config = oidc
    config["idp-certificate-authority-data"] = server.cluster["certificate-authority-data"]
    path = Path(kubeconfig(server.cluster, {"auth-provider": {"name": "oidc", "config": config}}))
    before = await asyncio.to_thread(path.read_bytes)
    assert (await send_once(str(path))).status == 200
    assert await asyncio.to_thread(path.read_bytes) == before


async def test_an_untrusted_oidc_issuer_is_told_nothing(oidc, kubeconfig):
    server, config = oidc
    with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
        await send_once(kubeconfig(server.cluster, {"auth-provider": {"name": "oidc", "config": config}}))
    assert server.requests == []


def test_the_official_client_stays_out_of_our_process():
    script = "import sys, shuffler.kube.http; sys.exit('kubernetes' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
