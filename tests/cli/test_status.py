"""`shuffler status` shows the partitions as the API server holds them, or as a leader has published them."""

import json
import re
import signal
import socket
import sys

import pytest
import yaml
from click.testing import CliRunner

from shuffler import new_command, with_plugin
from shuffler.cli import main
from shuffler.sandbox.process import Process
from tests.plugins.webhook_server import WebhookServer
from tests.support.cluster import SCHEDULERS, leases
from tests.support.commands import write_policy
from tests.support.proxy import Proxy, answer
from tests.support.waiting import eventually, eventually_equal


@pytest.fixture
def status(cluster):
    def run(*flags, kubeconfig=cluster.kubeconfig):
        return CliRunner().invoke(main, ["status", f"--kubeconfig={kubeconfig}", *flags])

    return run


def test_the_table_and_the_json_show_each_state_size_and_target(cluster, status):
    cluster.add_scheduler("bare")
    cluster.add_beating_scheduler("leased", by_lease=True)
    cluster.add_beating_scheduler("silent", offset=-3600).stop()
    of_bare = cluster.add_nodes(4, owner="bare")
    cluster.add_nm_node(of_bare[0], owner="bare")
    cluster.add_nm_node("alone", owner="leased")
    cluster.add_nodes(2, owner="silent")
    cluster.add_nodes(1, owner="stranger")
    cluster.add_nodes(1)

    table = status()
    assert (table.exit_code, table.stderr) == (0, "")
    assert re.sub(r"(?m)\d+s$", "Ns", table.stdout).splitlines() == [
        "NAME       STATE      NODES   TARGET   HEARTBEAT",
        "bare       Active     4       4        <none>",
        "leased     Active     1       4        Ns",
        "silent     Inactive   2       0        60m",
        "stranger   Unknown    1       1        -",
        "",
        "9 nodes, 3 without a live owner.",
        "States are from the age of each heartbeat.",
        "The policy is the default, as no controller's was found.",
    ]
    document = json.loads(status("-o", "json").stdout)
    assert [bool(row.pop("heartbeat", None)) for row in document["schedulers"]] == [False, True, True, False]
    assert document == {
        "schedulers": [
            {"name": "bare", "state": "Active", "nodes": 4, "target": 4},
            {"name": "leased", "state": "Active", "nodes": 1, "target": 4},
            {"name": "silent", "state": "Inactive", "nodes": 2, "target": 0},
            {"name": "stranger", "state": "Unknown", "nodes": 1, "target": 1},
        ],
        "nodes": 9,
        "unowned": 3,
        "stateSource": "the age of each heartbeat",
        "policySource": "the default, as no controller's was found",
        "warnings": [],
        "leader": None,
        "paused": None,
    }

    rows = json.loads(status("-o", "json", "--require-heartbeat", "--scheduler-timeout=3h").stdout)
    assert [row["state"] for row in rows["schedulers"]] == ["Unknown", "Active", "Active", "Unknown"]


def test_the_commands_agree_with_a_paused_leader_about_a_deleted_scheduler(cluster, controller, status):
    def run(*arguments):
        return CliRunner().invoke(main, [*arguments, f"--kubeconfig={cluster.kubeconfig}"])

    cluster.add_schedulers("a", "gone")
    cluster.add_nodes(2, owner="a")
    orphans = cluster.add_nodes(2, owner="gone")
    run("pause")
    shuffler = controller()
    eventually_equal(lambda: shuffler.metric("shuffler_paused"), 1)
    cluster.delete_scheduler("gone")

    rows = [["a", "Active", "2", "4"], ["gone", "Inactive", "2", "0"]]
    eventually_equal(lambda: [line.split() for line in status().stdout.splitlines()[1:3]], rows)
    assert "4 nodes, 2 without a live owner." in status().stdout
    assert sorted(move["node"] for move in json.loads(run("plan", "-o", "json").stdout)["moves"]) == orphans
    explained = run("explain", orphans[0])
    assert f"{orphans[0]} moves to a" in explained.stdout
    assert "paused" in explained.stderr


def test_no_plugin_is_asked_while_a_leader_gives_the_targets(cluster, controller):
    asked = []

    class Spy:
        def filter(self, node, scheduler):
            asked.append(node.name)

    def ask():
        asked.clear()
        command = new_command(with_plugin("Spy", Spy))
        assert CliRunner().invoke(command, ["status", f"--kubeconfig={cluster.kubeconfig}"]).exit_code == 0
        return asked

    cluster.add_scheduler("a")
    cluster.add_node("n")
    assert ask() == ["n"]
    controller()
    eventually_equal(ask, [])


def test_an_empty_cluster_says_how_to_add_a_partition(status):
    assert status().stdout.startswith("No Scheduler objects. Apply one")
    assert json.loads(status("-o", "json").stdout)["schedulers"] == []


def test_control_characters_in_an_owner_are_shown_as_text(cluster, status):
    cluster.add_node("odd", owner="two\nlines\x1b[31m")
    assert status().stdout.splitlines()[1].split() == [r"two\nlines\x1b[31m", "Unknown", "1", "1"]


def test_a_missing_scheduler_crd_is_one_line_with_the_command_that_installs_it(cluster, status):
    cluster.remove_crd(SCHEDULERS)
    result = status()
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert "kubectl apply -f crds/" in line


def test_an_unreachable_server_is_one_line_that_names_it(control_plane, status, tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{not_listening.getsockname()[1]}"
        result = status(kubeconfig=control_plane.write_kubeconfig(tmp_path / "kubeconfig", server=server))
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert server in line


def test_yaml_holds_what_json_does_and_wide_adds_the_spec(cluster, status):
    selector = {
        "matchLabels": {"pool": "gpu"},
        "matchExpressions": [{"key": "spot", "operator": "DoesNotExist"}],
    }
    cluster.add_scheduler("n", weight=2, nodeSelector=selector)  # kubectl reads a bare n as false.
    cluster.add_node("1e3", owner="n", labels={"pool": "gpu"})
    for command in (["status"], ["plan", "--add-scheduler=no"], ["explain", "nodes/1e3"]):
        as_json, as_yaml = (
            CliRunner().invoke(main, [*command, f"--kubeconfig={cluster.kubeconfig}", "-o", form]).stdout
            for form in ("json", "yaml")
        )
        assert yaml.safe_load(as_yaml) == json.loads(as_json)
        assert ': "n"' in as_yaml
    heading, row = (re.split(r"  +", line) for line in status("-o", "wide").stdout.splitlines()[:2])
    wanted = {"WEIGHT": "2", "HANDOFF": "Immediate", "SELECTOR": "pool=gpu,!spot", "HEARTBEAT": "<none>"}
    assert wanted.items() <= dict(zip(heading, row, strict=True)).items()


def test_n_names_the_namespace_of_the_lease_and_a_wrong_one_is_told(cluster, status):
    metadata = {"name": "node-shuffler", "annotations": {"nodeshuffler.io/paused": "all"}}
    cluster.create(leases("kube-system"), {"metadata": metadata, "spec": {"holderIdentity": "someone"}})
    assert "Paused" in status("-n", "kube-system").stdout
    wrong = status("--namespace=default")
    assert "Paused" in wrong.stdout
    assert "no Lease default/node-shuffler, but one is held in the namespace kube-system" in wrong.stderr


def test_watch_prints_each_change_once_and_says_when_it_has_lost_the_cluster(cluster, tmp_path):
    cluster.add_beating_scheduler("a")
    with Proxy(cluster.control_plane, tmp_path / "kubeconfig") as proxy:
        command = [sys.executable, "-m", "shuffler", "status", "-w", f"--kubeconfig={proxy.kubeconfig}"]
        watch = Process(command, tmp_path / "output")
        try:
            looks = proxy.on(lambda call: call.forward(), verb="list", resource="nodes")
            eventually(lambda: len(looks.calls) > 2)
            looks.remove()
            assert watch.output().count("NAME") == 1  # A beat is no change.

            # Not of every kind: a look that loses only its pods is printed, with a warning.
            outage = proxy.on(answer(500), resource="nodes")
            eventually(lambda: "the cluster was last read at" in watch.output())
            cluster.add_node("n", owner="a")
            outage.remove()
            eventually(lambda: "1 nodes" in watch.output())
            watch.signal(signal.SIGINT)
            assert watch.wait(60) == 130
        finally:
            watch.kill()
    assert [watch.output().count(text) for text in ("NAME", "last read", "Traceback")] == [2, 1, 0]


def test_watch_follows_the_wide_columns_and_keeps_calling_the_webhooks(cluster, tmp_path):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(2)
    with WebhookServer(lambda *_: {"selected": True}) as server:
        webhook = {"name": "gate", "urlPrefix": server.url, "filterPath": "/filter"}
        policy = write_policy(tmp_path / "policy.yaml", webhooks=[webhook])
        flags = ["-w", "-owide", f"--config={policy}", f"--kubeconfig={cluster.kubeconfig}"]
        watch = Process([sys.executable, "-m", "shuffler", "status", *flags], tmp_path / "output")
        try:
            eventually(lambda: "2 nodes" in watch.output())
            cluster.patch(f"{SCHEDULERS}/a", {"spec": {"handoff": "Acknowledge"}})
            eventually(lambda: "Acknowledge" in watch.output())
            cluster.add_nodes(8, prefix="more")
            eventually(lambda: len(re.findall(r"Active +0 +5 ", watch.output())) == 2)
        finally:
            watch.kill()
    assert "failed" not in watch.output()
