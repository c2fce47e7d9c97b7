"""Exec plugins are run when needed, once for everybody, and cannot hang us."""

import asyncio
import logging
import os
import signal
import sys
import termios
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from msgspec.structs import replace

from shuffler.kube.connection import credentials
from shuffler.kube.errors import UnreachableError
from shuffler.kube.http import connect
from tests.kube.connection.kubeconfigs import GET, exec_user, send_once

ROOT = Path(__file__).parents[3]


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


@pytest.fixture
def pass_time(monkeypatch):
    """Moves both clocks on, as far as the credentials can tell."""

    def move(seconds):
        clocks = {"monotonic": lambda: time.monotonic() + seconds, "time": lambda: time.time() + seconds}
        monkeypatch.setattr(credentials, "time", SimpleNamespace(**clocks))

    return move


def in_an_hour():
    return (datetime.now(UTC) + timedelta(hours=1)).isoformat()


async def test_an_expiring_token_is_renewed_while_requests_go_on(serve, kubeconfig, tmp_path, pass_time):
    server = await serve()
    user = counting(tmp_path, expirationTimestamp=in_an_hour())
    async with connect(kubeconfig(server.cluster, user)) as connection, asyncio.timeout(60):
        await connection.send(GET)
        pass_time(3000)
        while "secret-2" not in server.tokens:
            await connection.send(GET)
    assert server.tokens[:2] == ["secret-1", "secret-1"]


async def test_an_expired_token_is_not_sent(serve, kubeconfig, tmp_path, pass_time):
    server = await serve()
    user = counting(tmp_path, expirationTimestamp=in_an_hour())
    async with connect(kubeconfig(server.cluster, user)) as connection:
        await connection.send(GET)
        pass_time(3600)
        await connection.send(GET)
    assert server.tokens == ["secret-1", "secret-2"]


@pytest.mark.parametrize("expiry", [None, "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
async def test_a_token_without_a_near_expiry_is_kept(serve, kubeconfig, tmp_path, pass_time, expiry):
    server = await serve()
    async with connect(
        kubeconfig(server.cluster, counting(tmp_path, expirationTimestamp=expiry))
    ) as connection:
        await connection.send(GET)
        pass_time(86400)
        await connection.send(GET)
    assert server.tokens == ["secret-1", "secret-1"]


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
    ("script", "cause"),
    [
        ("print('hunter2')", "decode"),
        ("issue()", "neither a token"),
        ("issue(token='hunter2', clientKeyData='hunter2')", "only one of a certificate and its key"),
        ("issue(token='hunter2', expirationTimestamp='hunter2')", "expirationTimestamp"),
        (r"issue(token='hunter2\nHeader: x')", "not one line of ASCII"),
        ("issue(token='hunter2' * 200_000)", "decode"),
    ],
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
        monkeypatch.setattr(loop, "time", lambda: real_time() + credentials.PROVIDER_TIMEOUT)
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


async def test_a_plugin_that_cannot_be_started_is_reported(serve, kubeconfig, tmp_path):
    server = await serve()
    (tmp_path / "login").touch(0o700)
    with pytest.raises(UnreachableError, match=r"cannot start it: .*Exec format error"):
        await send_once(kubeconfig(server.cluster, exec_user("", command="./login")))


async def test_a_complaint_is_cut_to_its_end_and_cannot_steer_the_terminal(serve, kubeconfig):
    server = await serve()
    user = exec_user(r"os.write(2, b'x' * 3_000_000 + b'\x1b[2J acc\xe8s refus\xe9'); sys.exit(3)")
    with pytest.raises(UnreachableError, match=r"status 3: x{300,400} \[2J acc.s refus.; check"):
        await send_once(kubeconfig(server.cluster, user))


async def test_a_child_that_holds_the_plugins_output_open_is_neither_awaited_nor_killed(
    serve, kubeconfig, witness
):
    port, connected = witness
    server = await serve()
    user = exec_user(
        f"import socket; held = socket.create_connection(('127.0.0.1', {port}))\n"
        "issue(token='token') if os.fork() else held.sendall(held.recv(1))"
    )
    await send_once(kubeconfig(server.cluster, user))
    reader, writer = await connected
    writer.write(b"x")
    assert (server.tokens, await reader.read()) == (["token"], b"x")


ON_A_TERMINAL = """
import asyncio, os, sys
from tests.kube.connection.kubeconfigs import send_once
os.login_tty(0)
asyncio.run(send_once(sys.argv[1]))
"""


@pytest.mark.parametrize(("mode", "token"), [("Always", "True-1234"), ("Never", "False-")])
async def test_on_a_terminal_a_plugin_is_heard_and_may_prompt(serve, kubeconfig, mode, token):
    server = await serve()
    user = exec_user(
        "interactive = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['interactive']\n"
        "os.write(2, b'PIN?'); issue(token=f'{interactive}-{sys.stdin.readline().strip()}')",
        interactiveMode=mode,
    )
    ours, theirs = os.openpty()
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        command = [sys.executable, "-c", ON_A_TERMINAL, kubeconfig(server.cluster, user)]
        process = await asyncio.create_subprocess_exec(*command, stdin=theirs, cwd=ROOT)
        os.close(theirs)
        assert await asyncio.to_thread(terminal.read, 4096) == b"PIN?"
        terminal.write(b"1234\n")
        assert await process.wait() == 0
    assert server.tokens == [token]


async def test_a_plugin_that_is_killed_at_a_password_prompt_leaves_the_echo_on(serve, kubeconfig):
    server = await serve()
    user = exec_user("import getpass; getpass.getpass('PIN?')", interactiveMode="Always")
    ours, theirs = os.openpty()
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        command = [sys.executable, "-c", ON_A_TERMINAL, kubeconfig(server.cluster, user)]
        process = await asyncio.create_subprocess_exec(*command, stdin=theirs, cwd=ROOT)
        assert await asyncio.to_thread(terminal.read, 4096) == b"PIN?"
        process.send_signal(signal.SIGINT)
        await process.wait()
        os.close(theirs)
        assert termios.tcgetattr(terminal)[3] & termios.ECHO
