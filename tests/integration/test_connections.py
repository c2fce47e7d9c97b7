"""Clients of the metrics port and of the page cannot use up the controller's files, or fill its log."""

import resource
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests

from shuffler.sandbox.process import Process, free_port
from tests.support.limits import limited
from tests.support.waiting import eventually, eventually_equal


@pytest.fixture
def connect():
    """Opens a connection to a port on loopback, and keeps it until the test ends."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 4096), before[1]))
    with ExitStack() as stack:
        yield lambda port: stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_idle_connections_leave_files_for_the_api_server_and_for_probes(cluster, controller, connect):
    cluster.add_schedulers("a", "b")
    page = free_port()
    shuffler = controller(f"--ui-address=127.0.0.1:{page}", program=limited("RLIMIT_NOFILE", 1024))
    eventually(shuffler.is_leader)
    for port in (int(shuffler.address.rpartition(":")[2]), page):
        for _ in range(1100):
            connect(port)

    assert shuffler.get("/healthz").ok
    with requests.Session() as session:
        session.trust_env = False
        assert session.get(f"http://127.0.0.1:{page}/", timeout=60).ok
    cluster.add_nodes(20)
    eventually_equal(cluster.sizes, {"a": 10, "b": 10})
    assert shuffler.is_leader()
    assert "Too many connections" in shuffler.logs()
    assert "Too many open files" not in shuffler.logs()
    assert len(shuffler.logs()) < 10_000


def test_the_example_webhook_answers_beside_idle_connections(tmp_path, connect):
    port, script = free_port(), Path(__file__).parents[2] / "examples" / "webhook" / "residency.py"
    command = [sys.executable, "-u", *limited("RLIMIT_NOFILE", 1024, script), str(port)]
    webhook = Process(command, tmp_path / "log")
    try:
        eventually(lambda: "Running on" in webhook.output())
        for _ in range(1100):
            (client := connect(port)).sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b" 404 " in client.recv(1000)
        assert "Too many open files" not in webhook.output()
    finally:
        webhook.kill()


def test_malformed_requests_do_not_fill_the_log(controller, connect):
    shuffler = controller()
    for _ in range(100):
        client = connect(int(shuffler.address.rpartition(":")[2]))
        client.sendall(b"GET /metrics HTTP/1.1\r\nno header\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert 0 < shuffler.logs().count("Error handling request") < 10
