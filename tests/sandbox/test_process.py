"""A sandbox process ends when its parent does, and no sooner. No two are given the same port."""

import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shuffler.errors import ShufflerError
from shuffler.sandbox import process
from shuffler.sandbox.process import Process, free_port
from tests.support.waiting import consistently, eventually

# The child holds a connection to the test, which closes when the child dies.
CHILD = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1]))).recv(1)"
PARENT = """
import pathlib, sys
from shuffler.sandbox.process import Process
child = Process([sys.executable, "-c", *sys.argv[2:]], pathlib.Path(sys.argv[1]))
sys.stdin.read()
"""


def test_it_dies_with_a_parent_that_is_killed(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        command = [sys.executable, "-c", PARENT, tmp_path / "log", CHILD, str(server.getsockname()[1])]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as parent, server.accept()[0] as child:
            assert not select.select([child], [], [], 0.2)[0]
            parent.kill()
            child.settimeout(60)
            assert child.recv(1) == b""


def test_it_outlives_the_thread_that_started_it(tmp_path):
    with ThreadPoolExecutor() as pool:
        process = pool.submit(Process, ["sleep", "600"], tmp_path / "log").result()
    consistently(lambda: process.returncode is None, duration=0.3)
    assert process.terminate() == -signal.SIGTERM


def test_one_that_ignores_sigterm_is_killed(tmp_path):
    process = Process(["sh", "-c", "trap '' TERM; echo ready; sleep 600"], tmp_path / "log")
    eventually(lambda: process.last_line() == "ready")
    assert process.terminate(grace=0.1) == -signal.SIGKILL


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(ShufflerError, match=r"cannot start .*absent: No such file"):
        Process([tmp_path / "absent"], tmp_path / "log")


def test_a_port_that_has_yet_to_be_bound_is_not_given_out_again(monkeypatch):
    monkeypatch.setattr(process, "_PORTS", range(19800, 20000))  # So few that chance would repeat some.
    ours = [free_port() for _ in range(50)]
    script = f"""
from shuffler.sandbox.process import free_port
from shuffler.sandbox import process
process._PORTS = {process._PORTS}
print(*(free_port() for _ in range(50)))
"""
    theirs = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert len({*ours, *theirs}) == 100
    socket.create_server(("127.0.0.1", ours[0])).close()


def test_any_number_of_ports_keeps_few_files_open():
    before = len(list(Path("/dev/fd").iterdir()))
    for _ in range(2000):
        free_port()
    assert len(list(Path("/dev/fd").iterdir())) <= before + 100
