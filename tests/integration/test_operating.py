"""What an operator sees in kubectl, and the stop button and the way out."""

import json

import pytest
from click.testing import CliRunner

from shuffler.api.keys import LEADER_STATUS, PAUSE_NOTE
from shuffler.cli import main
from tests.support.api import PARTITIONS
from tests.support.cluster import CNRS, NMNODES, NODES, OWNER, leases
from tests.support.waiting import consistently, eventually, eventually_equal

EVENTS = "/api/v1/namespaces/default/events"


@pytest.fixture
def shuffler(cluster):
    def run(*arguments, answer=None):
        return CliRunner().invoke(main, [*arguments, f"--kubeconfig={cluster.kubeconfig}"], input=answer)

    return run


def test_kubectl_shows_partitions_and_events_and_an_idle_controller_writes_only_its_lease(
    cluster, controller, shuffler
):
    def table():
        lines = cluster.kubectl("get", "nodepartitions").splitlines()
        return [line.split()[:5] for line in lines[1:]]

    def events(name):
        uid = cluster.metadata("/apis/scheduling.godel.kubewharf.io/v1alpha1/schedulers")[name]["uid"]
        items = cluster.get(EVENTS, fieldSelector=f"involvedObject.uid={uid}")["items"]
        return sorted((event["type"], event["reason"]) for event in items)

    cluster.add_nodes(30)
    cluster.add_scheduler("a")
    running = controller("--scheduler-timeout=4s", "--max-moves-per-second=10")
    eventually_equal(table, [["a", "Active", "30", "30", "True"]])

    heartbeat = cluster.add_beating_scheduler("b", by_lease=True)
    eventually(lambda: "b" in cluster.metadata(PARTITIONS))
    cluster.kubectl("wait", "--for=condition=Balanced", "nodepartition/b", "--timeout=60s")
    assert cluster.sizes() == {"a": 15, "b": 15}
    eventually_equal(table, [["a", "Active", "15", "15", "True"], ["b", "Active", "15", "15", "True"]])
    status = cluster.get(f"{PARTITIONS}/b")["status"]
    assert (status["lastCause"], status["schedulerTimeout"]) == ("b joined", "4s")
    assert "NodePartitions" in json.loads(shuffler("status", "-o", "json").stdout)["stateSource"]

    heartbeat.stop()
    eventually_equal(table, [["a", "Active", "30", "30", "True"], ["b", "Inactive", "0", "0", "True"]])
    eventually_equal(lambda: events("a"), [("Normal", "Rebalancing")] * 3)
    assert {("Normal", "Active"), ("Warning", "Unknown"), ("Warning", "Inactive")} < set(events("b"))
    assert "Nodes to gain: 15, to lose: 0. Cause: b joined" in cluster.kubectl("describe", "scheduler", "b")

    cluster.delete_scheduler("b")
    eventually_equal(table, [["a", "Active", "30", "30", "True"]])
    written = {kind: cluster.resource_versions(kind) for kind in (NODES, PARTITIONS, EVENTS)}
    running.terminate()
    eventually(controller("--scheduler-timeout=4s").is_leader)
    consistently(lambda: {kind: cluster.resource_versions(kind) for kind in written} == written)


def test_a_pause_stops_a_rebalance_and_outlasts_a_failover(cluster, controller, shuffler):
    flags = ("--max-moves-per-second=10", "--leader-elect-namespace=kube-public")
    cluster.add_nodes(100, owner="a")
    cluster.add_scheduler("a")
    first = controller(*flags)
    eventually(first.is_leader)
    second = controller(*flags)
    cluster.add_scheduler("b")
    eventually(lambda: "b" in cluster.sizes())

    assert "kube-public/node-shuffler" in shuffler("pause").stdout
    eventually(
        lambda: first.metric("shuffler_paused") and not first.metric("workqueue_unfinished_work_seconds")
    )
    stopped = cluster.owners()
    assert cluster.sizes()["b"] < 50
    first.terminate()
    eventually(lambda: second.metric("shuffler_imbalance_nodes"))
    cluster.add_node("new")
    eventually_equal(cluster.owners, stopped | {"new": "b"})
    consistently(lambda: cluster.owners() == stopped | {"new": "b"}, duration=1)
    assert json.loads(shuffler("status", "-o", "json").stdout)["paused"] == "moves"
    assert "Paused" in shuffler("status").stdout
    assert (
        "held in the namespace kube-public" in shuffler("resume", "--leader-elect-namespace=default").stderr
    )
    note = cluster.metadata(leases("kube-public"))["node-shuffler"]["annotations"][PAUSE_NOTE]
    cluster.delete(f"{leases('kube-public')}/node-shuffler")
    recreated = eventually(lambda: cluster.metadata(leases("kube-public")).get("node-shuffler"))
    recreated["annotations"].pop(LEADER_STATUS, None)
    assert recreated["annotations"] == {"nodeshuffler.io/paused": "moves", PAUSE_NOTE: note}

    assert shuffler("resume").exit_code == 0
    eventually_equal(cluster.sizes, {"a": 51, "b": 50})
    assert second.metric("shuffler_paused") == 0


def test_a_controller_without_election_can_start_paused(cluster, controller, shuffler):
    cluster.add_nodes(4)
    cluster.add_schedulers("a", "b")
    assert "No leader holds" in shuffler("pause", "--all").stderr
    controller("--no-leader-elect", "--settle=0")
    consistently(lambda: cluster.sizes() == {None: 4}, duration=1)
    shuffler("pause")
    eventually_equal(cluster.sizes, {"a": 2, "b": 2})
    cluster.delete_scheduler("b")
    consistently(lambda: cluster.sizes() == {"a": 2, "b": 2}, duration=1)
    shuffler("resume")
    eventually_equal(cluster.sizes, {"a": 4})


def test_a_pause_is_refused_when_it_is_unclear_which_lease_is_meant(cluster, shuffler):
    released = {"metadata": {"name": "node-shuffler"}, "spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}
    for namespace in ("default", "kube-public"):
        cluster.create(leases(namespace), released)
    result = shuffler("pause")
    assert result.exit_code == 2
    assert "default, kube-public; pick one with --leader-elect-namespace" in result.stderr


def test_resume_does_not_pass_over_a_paused_lease_for_one_that_an_earlier_run_released(cluster, shuffler):
    released = {"metadata": {"name": "node-shuffler"}, "spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}
    cluster.create(leases("default"), released)
    assert shuffler("pause", "--all", "--leader-elect-namespace=kube-public").exit_code == 0
    result = shuffler("resume")
    assert result.exit_code == 2
    assert "default, kube-public; pick one with --leader-elect-namespace" in result.stderr


def test_cleanup_leaves_nodes_as_they_were_before_the_first_run(cluster, controller, shuffler):
    def stored():
        objects = [item for kind in (NODES, NMNODES, CNRS) for item in cluster.get(kind)["items"]]
        for item in objects:
            item["metadata"].setdefault("annotations", {})
            del item["metadata"]["resourceVersion"]
            item["metadata"].pop("managedFields", None)
        return objects

    names = cluster.add_nodes(5, annotations={"example.com/rack": "7"})
    cluster.add_nm_node(names[0])
    cluster.add_cnr(names[0])
    cluster.add_scheduler("a")
    before = stored()
    running = controller()
    eventually(lambda: cluster.sizes() == {"a": 5} and cluster.sizes(CNRS) == {"a": 1})

    refused = shuffler("cleanup", "--yes")
    assert refused.exit_code == 1
    assert "stop the controller first" in refused.stderr
    assert shuffler("cleanup", "--yes", "--leader-elect-namespace=typo").exit_code == 1
    running.terminate()
    placed = stored()
    assert "5 Nodes, 1 NMNode, 1 CustomNodeResource" in shuffler("cleanup", "--dry-run").stdout
    assert shuffler("cleanup", answer="n\n").exit_code == 1
    assert stored() == placed

    assert shuffler("cleanup", "--keep-owner", answer="y\n").exit_code == 0
    ours = {key for node in cluster.metadata().values() for key in node["annotations"]}
    assert OWNER in ours
    assert not any(key.startswith("nodeshuffler.io/") for key in ours)
    assert shuffler("cleanup", "--yes").exit_code == 0
    assert stored() == before
