"""`shuffler drain` waits for the real controller to take a scheduler's nodes, and says what is left to do."""

import signal
import sys

import pytest
from click.testing import CliRunner

from shuffler.admin.group_config import GroupConfig
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.api import keys
from shuffler.cli import main
from shuffler.kube import client
from shuffler.sandbox.process import Process
from tests.cli.test_members import commands
from tests.support.cluster import SCHEDULERS
from tests.support.pods import PODS, add_pod
from tests.support.proxy import Proxy, answer
from tests.support.waiting import eventually


@pytest.fixture
def drain(cluster):
    def run(*arguments, kubeconfig=cluster.kubeconfig):
        return CliRunner().invoke(
            main, ["drain", "--timeout=1m", *arguments], env={"KUBECONFIG": str(kubeconfig)}
        )

    return run


@pytest.fixture
def draining(cluster, tmp_path):
    """Starts the command in a process of its own."""
    started = []

    def start(name, kubeconfig=cluster.kubeconfig):
        command = [sys.executable, "-m", "shuffler", "drain", name, f"--kubeconfig={kubeconfig}"]
        started.append(Process(command, tmp_path / f"drain-{len(started)}.log"))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def add_workload(cluster):
    paths = []

    def add(kind, name, scheduler, **metadata):
        pod = {"schedulerName": scheduler, "containers": [{"name": "main", "image": "pause"}]}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec, group = {"selector": {"matchLabels": {"app": name}}, "template": template}, "apps"
        if kind.endswith("jobs"):
            spec, group = {"template": {"spec": pod | {"restartPolicy": "Never"}}}, "batch"
        if kind == "cronjobs":
            spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
        collection = f"/apis/{group}/v1/namespaces/default/{kind}"
        paths.append(f"{collection}/{name}")
        return cluster.create(collection, {"metadata": {"name": name, **metadata}, "spec": spec})

    yield add
    for path in paths:
        cluster.delete(f"{path}?propagationPolicy=Background")


def weight(cluster, name):
    return cluster.get(f"{SCHEDULERS}/{name}").get("spec", {}).get("weight")


def add_group(cluster, members, name="shards", **fields):
    for each in GroupConfig(SchedulerConfig(name, **fields), members).objects():
        if each["kind"] == "Scheduler":
            cluster.create(SCHEDULERS, each)


def listed(result):
    return {line.split()[1] for line in result.stdout.splitlines() if line.startswith("default ")}


def test_it_returns_once_the_nodes_have_left_and_may_be_run_again(cluster, controller, drain):
    cluster.add_scheduler("old", weight=3, labelNodes=True)
    cluster.add_scheduler("new")
    cluster.add_nodes(2, owner="old")
    cluster.add_node("pinned", owner="old", annotations={keys.PIN: "old"})
    cluster.add_nodes(1, owner="new")
    controller("--drain-delay=100ms", "--rebalance-delay=100ms")

    result = drain("old")
    assert (result.exit_code, weight(cluster, "old"), cluster.sizes()) == (0, 0, {"new": 4})
    assert "old has 3 nodes left." in result.stderr
    assert "Pins to old do not count" in result.stderr
    assert "\x1b" not in result.output
    assert result.stdout.startswith("old has no nodes.\n\nNo workload or unbound pod names it.\n")
    assert commands(result.stdout, "kubectl") == [["delete", "scheduler", "old"]]

    again = drain("old")
    assert (again.exit_code, again.stdout, again.stderr) == (0, result.stdout, "old is draining already.\n")
    cluster.kubectl(*commands(result.stderr, "kubectl")[0])
    assert weight(cluster, "old") == 3


def test_it_waits_out_a_pause_and_a_failing_server_and_ctrl_c_leaves_the_drain_going(
    cluster, controller, draining, tmp_path
):
    cluster.add_schedulers("old", "new")
    cluster.add_nodes(2, owner="old")
    environment = {"KUBECONFIG": str(cluster.kubeconfig)}
    assert CliRunner().invoke(main, ["pause"], env=environment).exit_code == 0
    controller("--rebalance-delay=100ms")
    with Proxy(cluster.control_plane, tmp_path / "kubeconfig") as proxy:
        interrupted, patient = draining("old"), draining("old", tmp_path / "kubeconfig")
        for process in (interrupted, patient):
            eventually(lambda process=process: "until `shuffler resume`" in process.output())
        interrupted.signal(signal.SIGINT)
        assert interrupted.wait(30) == 130
        assert interrupted.last_line().startswith("Interrupted.")

        outage = proxy.on(answer(500))
        eventually(lambda: "The cluster cannot be read" in patient.output())
        outage.remove()
        assert CliRunner().invoke(main, ["resume"], env=environment).exit_code == 0
        assert patient.wait(60) == 0, patient.output()
    assert cluster.sizes() == {"new": 2}


def test_it_stops_if_the_weight_is_given_back(cluster, draining):
    cluster.add_schedulers("old", "new")
    cluster.add_nodes(1, owner="old")
    process = draining("old")
    eventually(lambda: weight(cluster, "old") == 0)
    cluster.patch(f"{SCHEDULERS}/old", {"spec": {"weight": 1}})
    assert process.wait(30) == 1
    assert "a weight again" in process.last_line()


def test_after_the_timeout_it_fails_and_says_what_holds_the_nodes(cluster, drain):
    cluster.add_scheduler("old")
    cluster.add_scheduler("gpu", nodeSelector={"matchLabels": {"gpu": "true"}})
    cluster.add_node("plain", owner="old")
    cluster.add_node("wanted", owner="old", labels={"gpu": "true"})
    result = drain("old", "--timeout=1s")
    assert (result.exit_code, result.stdout, weight(cluster, "old")) == (1, "", 0)
    error = result.stderr.splitlines()[-1]
    assert error.startswith("Error: old still has 2 nodes after 1s. No controller holds the leader Lease.")
    assert "may take 1 of its nodes, such as plain (" in error
    assert "nodeSelector does not match" in error


def test_it_refuses_what_cannot_end_well_and_then_writes_nothing(cluster, drain):
    cluster.add_scheduler("batch")
    cluster.add_nodes(1, owner="batch")
    cluster.add_beating_scheduler("dead", offset=-3600).stop()
    for name, group in {"a": "named", "named": "named", "b": "unnamed", "c": "unnamed"}.items():
        cluster.add_scheduler(name, group=group, weight=0)
    before = cluster.resource_versions(SCHEDULERS)
    for arguments, code, cause in [
        (["btach"], 2, "did you mean batch?"),
        (["../nodes"], 2, "no Scheduler '../nodes'"),
        (["batch", "--timeout=5"], 2, "not a duration"),
        (["batch"], 1, "no other live scheduler"),
        (["named"], 1, "first remove a"),
        (["b"], 1, "first member of the group unnamed"),
    ]:
        result = drain(*arguments)
        (line,) = result.stderr.splitlines()
        assert (result.exit_code, result.stdout) == (code, "")
        assert cause in line
    assert cluster.resource_versions(SCHEDULERS) == before


def test_where_the_crd_drops_the_weight_it_points_to_the_policy_file(cluster, drain):
    cluster.install_scheduler_spec({"type": "object"})
    cluster.add_scheduler("old")
    result = drain("old")
    assert result.exit_code == 1
    assert "schedulers.old.weight" in result.stderr


def test_it_lists_what_names_the_scheduler_or_an_adopted_name_as_far_as_it_may(
    cluster, drain, add_workload, monkeypatch, tmp_path
):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    cluster.add_scheduler("old", group="pool", adopts=["older"])
    kinds = ("deployment", "statefulset", "daemonset", "replicaset", "job", "cronjob")
    uid = next(iter([add_workload(f"{kind}s", "a", "old") for kind in kinds]))["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a", "uid": uid, "controller": True}
    add_workload("replicasets", "owned", "old", ownerReferences=[owner])
    add_workload("deployments", "elsewhere", "new")
    add_pod(cluster, "adopted", "older")
    add_pod(cluster, "gated", "old", schedulingGates=[{"name": "example.com/quota"}])
    add_pod(cluster, "of-the-group", "pool")
    add_pod(cluster, "bound", "old", nodeName="node")
    add_pod(cluster, "failed", "old")
    cluster.patch(f"{PODS}/failed/status", {"status": {"phase": "Failed"}})
    workloads = {f"{kind}/a" for kind in kinds}
    assert listed(drain("old")) == {*workloads, "pod/adopted", "pod/gated", "pod/of-the-group"}

    with Proxy(cluster.control_plane, tmp_path / "kubeconfig") as proxy:
        proxy.on(answer(403), path="/api/v1/pods")
        result = drain("old", kubeconfig=tmp_path / "kubeconfig")
    assert (result.exit_code, listed(result)) == (0, workloads)
    assert "Warning: pods were not checked: cannot list pods: 403" in result.stderr


def test_the_next_step_for_a_member_is_fewer_members_once_none_above_it_is_at_work(cluster, drain):
    add_group(cluster, 4, group="default-scheduler", namespace="scheduling")
    middle = drain("shards-3").stdout
    assert "shards-3 cannot go before shards-4" in middle
    assert "--members" not in middle
    assert commands(middle, "kubectl")[0][:3] == ["patch", "scheduler", "shards-3"]

    last = drain("shards-4", "--context=sandbox").stdout
    flags = "--members 2 --group default-scheduler -n scheduling --context=sandbox"
    assert f"  shuffler scheduler-config shards {flags} | kubectl apply -f - --context=sandbox\n" in last
    assert "set groups.shards.members to 2" in last
    assert last.index("kubectl apply") < last.index("kubectl delete")
    for command in commands(last, "kubectl delete"):
        cluster.kubectl(*command, "--wait=false")
    assert set(cluster.metadata(SCHEDULERS)) == {"shards", "shards-2"}

    cluster.add_scheduler("visitor", group="default-scheduler")
    assert "add `--adopt visitor`" in drain("visitor").stdout

    add_group(cluster, 2, "spare", group="default-scheduler")
    assert "first remove spare-2" in drain("spare").stderr
