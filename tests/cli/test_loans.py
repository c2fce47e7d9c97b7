"""`status`, `plan` and `explain` tell of loans and pending pods, with a group and without."""

import json

import pytest
from click.testing import CliRunner

from shuffler.api import keys
from shuffler.cli import main
from tests.inspection.dump.samples import json_of
from tests.support.cluster import SCHEDULERS
from tests.support.pods import MESSAGE, add_pod, fill
from tests.support.waiting import eventually_equal

GANG = {"labels": {"scheduling.x-k8s.io/pod-group": "gang"}}
LONG_AGO, FAR_OFF = "2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z"


@pytest.fixture
def run(cluster):
    """`a` has two full nodes, and `b` a full and an empty one."""
    for name in "ab":
        cluster.add_scheduler(name, group="a")
        cluster.add_nodes(2, prefix=name, owner=name)
    fill(cluster, "a-0000", "a-0001", "b-0000")

    def run(*arguments, kubeconfig=cluster.kubeconfig):
        return CliRunner().invoke(main, [*arguments, f"--kubeconfig={kubeconfig}"])

    return run


def leave_group(cluster):
    for name in "ab":
        cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"group": None}})


def lend(cluster, node, home, borrower, until):
    loan = json.dumps({"home": home, "pod": "default/p", "since": LONG_AGO, "until": until})
    cluster.patch(
        f"/api/v1/nodes/{node}", {"metadata": {"annotations": {keys.OWNER: borrower, keys.LOAN: loan}}}
    )


def test_the_commands_foretell_the_loan_that_the_controller_makes_and_then_show_it(cluster, controller, run):
    add_pod(cluster, "p", "a")
    assert run("explain", "pod/p").stdout.splitlines() == [
        "Pod:       default/p",
        "Scheduler: a",
        "Group:     a",
        "State:     waiting_for_loan",
        f"Message:   {MESSAGE}",
        "",
        "NODES   WHY NOT",
        "3       it has too little cpu",
        "",
        "b is to lend b-0001 to a for it. Its scheduler retries it within about 40 s.",
    ]
    move = {"node": "b-0001", "from": "b", "to": "a", "reason": "PodUnschedulable"}
    assert json_of(run("plan", "-ojson"))["moves"] == [
        move | {"cause": "pod default/p is unschedulable in a"}
    ]
    assert "because pod default/p is unschedulable in a" in run("explain", "b-0001").stdout

    controller()
    eventually_equal(cluster.sizes, {"a": 3, "b": 1})
    eventually_equal(
        lambda: run("status").stdout.splitlines()[:6],
        [
            "NAME   STATE    NODES   TARGET   GROUP   LENT   BORROWED   PENDING   UNSCHEDULABLE",
            "a      Active   3       2        a       0      1          1         1",
            "b      Active   1       2        a       1      0          0         0",
            "",
            "4 nodes, 0 without a live owner.",
            "Pending pods in groups: 1 waiting for loan. See `shuffler explain pod/NAME`.",
        ],
    )
    node = json_of(run("explain", "b-0001", "-ojson"))
    assert (node["loan"]["home"], node["loan"]["pod"]) == ("b", "default/p")
    assert (
        f"Loan:      from b, for pod default/p, until {node['loan']['until']}"
        in run("explain", "b-0001").stdout
    )
    plan = json_of(run("plan", "-ojson"))
    assert (plan["moves"], plan["tolerated"]) == ([], 0)
    assert [(each["node"], each["home"], each["borrower"]) for each in plan["loans"]] == [
        ("b-0001", "b", "a")
    ]


def test_each_kind_of_pod_is_explained_and_counted(cluster, run):
    cluster.patch(f"{SCHEDULERS}/a", {"spec": {"adopts": ["old"]}})
    cluster.add_beating_scheduler("dead", offset=-3600).stop()
    cluster.patch(f"{SCHEDULERS}/dead", {"spec": {"group": "a"}})
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}
    add_pod(cluster, "p1-adopted", "old")
    add_pod(cluster, "p2-later", "a")
    add_pod(cluster, "huge", "a", 100)
    add_pod(cluster, "small", "a", 1)
    add_pod(cluster, "claim", "a", 1, volumes=[claim])
    add_pod(cluster, "gang-1", "a", 1, metadata=GANG)
    add_pod(cluster, "gang-2", "a", 100, metadata=GANG)
    add_pod(cluster, "new", "a", marked=False)
    add_pod(cluster, "nominated", "a", nominated="a-0000")
    add_pod(cluster, "gated", "a", schedulingGates=[{"name": "wait"}])
    add_pod(cluster, "of-dead", "dead")
    add_pod(cluster, "of-retired", "a-7")
    add_pod(cluster, "foreign", "volcano")
    add_pod(cluster, "misspelt", "odl")
    add_pod(cluster, "plain", "default-scheduler")
    expected = {
        "p1-adopted": ("waiting_for_loan", "b is to lend b-0001 to a"),
        "p2-later": ("fits_nowhere", "goes to pods with a higher priority, or that have waited longer"),
        "huge": ("fits_nowhere", "no loan would help"),
        "small": ("queued", "which a has already"),
        "claim": ("fits_nowhere", "its claim default/missing does not exist"),
        "gang-1": ("fits_nowhere", "Another pod of its gang"),
        "new": ("queued", "in the queue of a"),
        "nominated": ("queued", "nominated for a-0000"),
        "gated": (None, "scheduling gates"),
        "of-dead": ("orphaned", "dead is Inactive"),
        "of-retired": ("orphaned", "add a-7 to the profiles and to the spec.adopts"),
        "foreign": (None, "holds it back. But it stays Pending unless a scheduler named volcano runs."),
        "misspelt": (None, "unless a scheduler named odl runs; did you mean old?"),
        "plain": (None, "waits for the cluster's own scheduler"),
        "on-b-0000": (None, "bound to b-0000"),
    }
    for name, (state, words) in expected.items():
        found = json_of(run("explain", f"pod/{name}", "-n", "default", "-ojson"))
        assert (name, found["state"]) == (name, state)
        assert words in found["conclusion"]
    counts = {"waiting_for_loan": 1, "fits_nowhere": 5, "queued": 3, "orphaned": 2}
    assert json_of(run("status", "-ojson"))["pendingPods"] == counts
    assert "name no Scheduler: 1 for volcano, 1 for odl, 1 for default-scheduler." in run("status").stdout


def test_without_a_group_they_say_that_one_would_help_only_where_it_would(cluster, run):
    leave_group(cluster)
    add_pod(cluster, "p", "a")
    add_pod(cluster, "huge", "a", 100)
    assert "fits b-0001, which b owns, but a is in no group" in run("explain", "pod/default/p").stdout
    assert "A group would help" in run("explain", "pods/p").stdout
    assert "A group would help" not in run("explain", "pod/huge").stdout
    status = run("status").stdout
    assert status.splitlines()[:2] == [
        "NAME   STATE    NODES   TARGET   PENDING   UNSCHEDULABLE",
        "a      Active   2       2        2         2",
    ]
    assert "Unschedulable pods that fit another partition: 1. A group would help" in status
    assert json_of(run("plan", "-ojson"))["moves"] == []


def test_pods_that_would_need_trials_count_as_stranded_and_one_that_fits_at_home_does_not(cluster, run):
    def apart(name, cpu):
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "x"}}}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        add_pod(cluster, name, "a", cpu, affinity=affinity)

    leave_group(cluster)
    for number in range(3):
        apart(f"p{number}", 1)
    assert json_of(run("status", "-ojson"))["strandedPods"] == 3
    cluster.delete_nodes("b-0000", "b-0001")
    assert "strandedPods" not in json_of(run("status", "-ojson"))
    assert "fits only nodes that a has already" in run("explain", "pod/p0").stdout


def test_a_plan_counts_a_lent_node_for_its_home_and_shows_its_return(cluster, run):
    def moves(*flags):
        return [(m["node"], m["to"], m["reason"]) for m in json_of(run("plan", "-ojson", *flags))["moves"]]

    lend(cluster, "b-0000", "b", "a", FAR_OFF)
    lend(cluster, "b-0001", "b", "a", LONG_AGO)
    assert moves() == [("b-0001", "b", "LoanEnded")]
    assert f"b has lent it. It goes home from {FAR_OFF} on" in run("explain", "b-0000").stdout
    assert ("b-0000", "b", "InactiveScheduler") in moves("--remove-scheduler=a")
    assert moves("--remove-scheduler=b") == []
    leave_group(cluster)
    assert moves() == [("b-0000", "b", "LoanEnded"), ("b-0001", "b", "LoanEnded")]


def test_members_with_different_selectors_get_a_warning(cluster, run):
    assert run("status").stderr == ""
    cluster.patch(f"{SCHEDULERS}/b", {"spec": {"nodeSelector": {"matchLabels": {"gpu": "yes"}}}})
    for command in ("status", "plan"):
        assert "a and b of the group a have different nodeSelectors" in run(command).stderr


def test_a_pod_that_cannot_be_found_is_an_error_with_the_cause(cluster, run):
    add_pod(cluster, "trainer-0", "a")
    for arguments, words in {
        ("pod/traner-0",): "did you mean trainer-0?",
        ("pod/",): "there is no pod in the namespace default named ''",
        ("pod/trainer-0", "-n", "other"): "there is no pod in the namespace other named 'trainer-0'",
        ("pod/trainer-0", "-n", "../x"): "is not a namespace's name",
        ("pod/trainer-0", "-f", "dump.json"): "pods are not read from files",
    }.items():
        result = run("explain", *arguments)
        assert result.exit_code == 2
        assert words in result.stderr


def test_status_goes_on_without_the_right_to_read_pods(cluster, run, tmp_path):
    kinds = "nodes,schedulers,nodepartitions,nmnodes,leases"
    cluster.kubectl("create", "serviceaccount", "no-pods")
    cluster.kubectl("create", "clusterrole", "no-pods", "--verb=get,list", f"--resource={kinds}")
    cluster.kubectl(
        "create", "clusterrolebinding", "no-pods", "--clusterrole=no-pods", "--serviceaccount=default:no-pods"
    )
    token = cluster.kubectl("create", "token", "no-pods").strip()
    kubeconfig = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)
    eventually_equal(lambda: run("status", kubeconfig=kubeconfig).exit_code, 0)
    result = run("status", kubeconfig=kubeconfig)
    assert "pending pods are left out: cannot list pods: 403" in result.stderr
    assert result.stdout.split("\n")[0].split() == [
        "NAME",
        "STATE",
        "NODES",
        "TARGET",
        "GROUP",
        "LENT",
        "BORROWED",
    ]
