"""`shuffler run`: its flags and variables, its log, and what it says to bad input."""

import json
import socket
from datetime import datetime

import pytest

from tests.support.cluster import leases
from tests.support.controller import Controller
from tests.support.waiting import eventually_equal


@pytest.fixture
def refusal(tmp_path):
    """Runs the controller to its end, and gives its exit status and its only line of output."""

    def run(*flags, kubeconfig=None, **env):
        env = {"HOME": str(tmp_path), **env}
        process = Controller(*flags, kubeconfig=kubeconfig, log=tmp_path / "log", env=env)
        try:
            status = process.wait(60)
        finally:
            process.kill()
        (line,) = process.logs().splitlines()
        assert line.startswith("Error: ")
        return status, line

    return run


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        ([], {"KUBECONFIG": ""}, "no kubeconfig"),
        (["--settle=5"], {}, "'--settle'"),
        (["--scheduler-timeout=0s"], {}, "longer than 0"),
        ([], {"SHUFFLER_REBALANCE_DELAY": "soon"}, "'soon' is not a duration"),
        (["--tolerance=-1"], {}, "neither a number of nodes"),
        (["--max-moves-per-second=0"], {}, "neither a positive number"),
        (["--metrics-address=8080"], {}, "not an address"),
        (["--leader-elect-renew-deadline=1m"], {}, "two replicas could lead at once"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(refusal, flags, env, cause):
    status, line = refusal(*flags, **env)
    assert status == 2
    assert cause in line


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("clusters: [", "malformed")])
def test_a_missing_or_malformed_kubeconfig_is_named_in_one_line(refusal, tmp_path, content, cause):
    path = tmp_path / "kubeconfig"
    if content:
        path.write_text(content)
    status, line = refusal(kubeconfig=path)
    assert status == 2
    assert str(path) in line
    assert cause in line


def test_an_unknown_context_is_named_in_one_line(refusal, control_plane):
    status, line = refusal("--context=staging", kubeconfig=control_plane.kubeconfig)
    assert status == 2
    assert "no context 'staging'" in line


def test_a_port_in_use_is_named_in_one_line(refusal, control_plane):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        status, line = refusal(f"--metrics-address={address}", kubeconfig=control_plane.kubeconfig)
    assert status == 2
    assert f"{address}: Address already in use" in line


@pytest.mark.usefixtures("new_interpreters")
def test_variables_stand_in_for_flags_and_a_flag_wins(cluster, controller):
    cluster.add_scheduler("bare")
    cluster.add_beating_scheduler("beating")
    nodes = cluster.add_nodes(3)
    env = {
        "SHUFFLER_KUBECONFIG": str(cluster.kubeconfig),
        "SHUFFLER_LEADER_ELECT": "false",
        "SHUFFLER_REQUIRE_HEARTBEAT": "true",
        "SHUFFLER_LOG_LEVEL": "debug",
        "SHUFFLER_LOG_FORMAT": "text",
    }
    shuffler = controller("--log-format=json", kubeconfig=None, env=env)
    eventually_equal(cluster.sizes, {"beating": 3})
    eventually_equal(lambda: shuffler.metric("shuffler_moves_total", result="success"), 3)
    assert not any(lease["spec"] for lease in cluster.get(leases())["items"])  # It holds none.
    assert shuffler.terminate() == 0

    lines = [json.loads(line) for line in shuffler.logs().splitlines()]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert [(line["level"], line["moves"]) for line in lines if "moves" in line] == [("info", 3)]
    assert sorted(line["node"] for line in lines if line["message"] == "Moved") == nodes
    assert cluster.control_plane.token not in shuffler.logs()
