"""The binder's process: bad input, standbys, and what it does with no leader."""

import json
import sys

import pytest

from shuffler.admission.binder import peers
from shuffler.admission.webhook import MOST_BYTES
from shuffler.api.keys import HELD
from shuffler.kube.election import BINDER_LEASE_NAME
from shuffler.sandbox.process import Process
from testbed.races.racers import small_node
from testbed.router import Router
from tests.admission.pods import HOST, add_members, metric, pod, pods_in, term
from tests.admission.reviews import post, review
from tests.support.api import NODES, leases
from tests.support.waiting import eventually, eventually_equal

LEASE = f"{leases()}/{BINDER_LEASE_NAME}"
LEADS = "leader_election_master_status"


@pytest.fixture
def leader(cluster, router):
    """One node has room for one pod. The pods `a`, `b` and `c` have schedulers of those names."""
    cluster.create(NODES, small_node("only", 1))
    for name in "abc":
        cluster.create(pods_in(), pod(name, name, 1))
    running = router()
    eventually(lambda: metric(running, LEADS))
    return running


def binding(name, node="only"):
    return {"metadata": {"name": name}, "target": {"name": node}}


def ask(router, name, user="someone", **request):
    """Why the bind is refused. The API server knows nothing of it, so it never lands."""
    status, text = post(router, review(binding(name), userInfo={"username": user}, **request), path="/bind")
    assert status == 200, text
    return json.loads(text)["response"].get("status", {}).get("message")


def test_a_dry_run_reserves_nothing_and_a_refusal_names_the_rival(cluster, leader):
    def bind(name, **params):
        return cluster.request("POST", f"{pods_in()}/{name}/binding", json=binding(name), params=params)

    assert [bind(name, dryRun="All").status_code for name in "ab"] == [201, 201]
    assert metric(leader, "shuffler_reservations") == 0

    assert bind("c").status_code == 201
    refusal = bind("a")
    assert (refusal.status_code, refusal.json()["message"]) == (
        409,
        'admission webhook "others.binder.nodeshuffler.io" denied the request: '
        "pod default/c of c has taken the cpu on only",
    )
    assert metric(leader, "shuffler_binds_total") == 2
    assert metric(leader, "shuffler_binds_total", scheduler="a", result="requests") == 1
    eventually_equal(lambda: metric(leader, "shuffler_reservations"), 0)


def test_bad_input_is_named_and_what_cannot_be_read_is_admitted_and_counted(cluster, leader):
    for path, cause in (("/bind", b"is not an AdmissionReview"), (peers.PATH, b"is not a bind")):
        for body in (b"", b"\xff", b"[]", b"{}", b"[" * 100_000, json.dumps(binding("a"))):
            status, text = post(leader, body, path=path)
            assert (status, cause in text) == (400, True), body[:100]
        assert post(leader, None, path=path, **{"Content-Length": str(MOST_BYTES + 1)})[0] == 413
    unnamable = {"namespace": "default", "name": "../nodes/only", "uid": "", "node": "only"}
    assert post(leader, json.dumps(unnamable), path=peers.PATH)[0] == 400

    for body in (None, {}, binding("a", node=1), binding("../a"), binding("a", "?watch=1")):
        status, text = post(leader, review(body), path="/bind")
        assert (status, json.loads(text)["response"]) == (200, {"uid": "7", "allowed": True})
    assert ask(leader, "absent") is None
    assert metric(leader, "shuffler_reservations") == 0

    vast = term("podAntiAffinity", HOST)
    vast["affinity"]["podAntiAffinity"] = {k: 500 * v for k, v in vast["affinity"]["podAntiAffinity"].items()}
    cluster.create(pods_in(), pod("vast", "vast", 1, **vast))
    assert ask(leader, "vast") is None
    assert metric(leader, "shuffler_binds_total", result="unreadable") == 6
    assert "default/vast" in ask(leader, "a")
    assert "Traceback" not in leader.process.output()


def test_a_standby_passes_binds_on_then_judges_alone_and_at_last_leads(cluster, leader, stack):
    add_members(cluster, ["shards", "shards-2"], nodes=0)
    standby = Router(cluster.control_plane, ["shards"])
    stack.callback(standby.kill)
    standby.start()
    first, second = (f"system:serviceaccount:any:kube-scheduler-{name}" for name in ("shards", "shards-2"))

    assert ask(standby, "a", second) is None
    assert "default/a" in ask(leader, "b")
    assert [metric(each, "shuffler_reservations") for each in (leader, standby)] == [1, 0]

    cluster.delete(f"{pods_in()}/a")
    leader.kill()
    cluster.patch(LEASE, {"spec": {"holderIdentity": "gone", "leaseDurationSeconds": 3600}})
    assert "no binder leads" in ask(standby, "b", second)
    assert ask(standby, "b", first) is None
    assert "default/b" in ask(standby, "c")
    assert metric(standby, "shuffler_binds_total", result="unguarded") == 1

    theirs = {"key": "theirs", "value": "x", "effect": "NoSchedule"}
    cluster.patch(
        f"{NODES}/only", {"spec": {"taints": [theirs, {"key": HELD, "effect": "PreferNoSchedule"}]}}
    )
    cluster.patch(LEASE, {"spec": {"holderIdentity": ""}})
    eventually_equal(lambda: cluster.get(f"{NODES}/only")["spec"]["taints"], [theirs])
    assert metric(standby, LEADS) == 1
    assert "default/b" in ask(standby, "c", second)


def test_an_address_that_no_replica_can_reach_is_refused(cluster, tmp_path):
    flags = [f"--kubeconfig={cluster.kubeconfig}", "--address=127.0.0.1:0", "--metrics-address=127.0.0.1:0"]
    command = [sys.executable, "-m", "shuffler", "router", *flags, "--advertise-address=:9443"]
    process = Process(command, tmp_path / "log")

    assert (process.wait(60), process.kill()) == (2, 2)
    assert "give --advertise-address a host and a port" in process.last_line()
