"""The manifests on a real API server: the ServiceAccount can do all the work, and nothing else."""

import json

import pytest

from shuffler.api import keys
from testbed.control_plane import ControlPlane
from tests.manifests.admission import CORDON, mutating_webhook, refusal
from tests.manifests.rendering import MANIFESTS, kustomize, overlay
from tests.support.cluster import CNRS, NMNODES, NODES, SCHEDULERS
from tests.support.waiting import eventually, eventually_equal

ACCOUNT = "system:serviceaccount:node-shuffler:node-shuffler"
PODS = "/api/v1/namespaces/default/pods"
TAINT = {"key": "k", "effect": "NoSchedule"}
FORBIDDEN = [
    {"spec": {"taints": [TAINT]}},
    {"metadata": {"labels": {"example.com/new": "x"}}},
    {"metadata": {"labels": {"example.com/old": None}}},
    {"metadata": {"annotations": {"nodeshuffler.io/pin": "a"}}},
    {"metadata": {"annotations": {"example.com/old": "changed"}}},
    {"metadata": {"annotations": {"example.com/old": None}}},
    {"metadata": {"annotations": {"nodeshuffler.io/released": "id"}}},
    {"metadata": {"annotations": {"nodeshuffler.io/loan": "{}"}}},
    {"metadata": {"annotations": None}},
    {"metadata": {"finalizers": ["example.com/hold"]}},
    {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u"}]}},
]


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """One of its own, which keeps an audit log of the ServiceAccount and may be left dirty."""
    directory = tmp_path_factory.mktemp("audit")
    policy = {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [{"level": "Metadata", "users": [ACCOUNT]}],
    }
    (directory / "policy").write_text(json.dumps(policy))
    flags = [f"--audit-policy-file={directory / 'policy'}", f"--audit-log-path={directory / 'log'}"]
    with ControlPlane(apiserver_flags=flags) as plane:
        plane.audit_log = directory / "log"
        yield plane


def may_change(cluster, token, path, patch):
    message = refusal(cluster, token, path, patch)
    assert not message or "node-shuffler may" in message, message
    return not message


def account(cluster, name, role="cluster-admin"):
    """The token of a new ServiceAccount that has that ClusterRole."""
    cluster.kubectl("create", "serviceaccount", name)
    cluster.kubectl(
        "create",
        "clusterrolebinding",
        name,
        f"--clusterrole={role}",
        f"--serviceaccount=default:{name}",
    )
    return cluster.kubectl("create", "token", name).strip()


def granted():
    roles = [role for (kind, _), role in kustomize().items() if kind in ("Role", "ClusterRole")]
    return {
        (r, verb)
        for role in roles
        for rule in role["rules"]
        for r in rule["resources"]
        for verb in rule["verbs"]
    }


def used(control_plane):
    events = [json.loads(line) for line in control_plane.audit_log.read_text().split("\n")[:-1]]
    events = [event for event in events if event.get("userAgent", "").startswith("node-shuffler/")]
    assert not [event for event in events if event.get("responseStatus", {}).get("code") in (403, 422)]
    return {
        ("/".join(filter(None, map(event["objectRef"].get, ("resource", "subresource")))), event["verb"])
        for event in events
        if "objectRef" in event  # Discovery is open to every account.
    }


def add_waiting_pod_with_claims(cluster, scheduler):
    """False if this Kubernetes has no ResourceClaims yet, and drops that field."""
    spec = {
        "schedulerName": scheduler,
        "containers": [{"name": "main", "image": "none"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
    }
    pod = cluster.create(PODS, {"metadata": {"name": "waiting"}, "spec": spec})
    mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    cluster.patch(f"{PODS}/waiting/status", {"status": {"conditions": [mark]}})
    return "resourceClaims" in pod["spec"]


def test_the_service_account_does_all_the_work_and_can_do_nothing_else(cluster, controller, tmp_path):
    cluster.kubectl("apply", "--warnings-as-errors", "-k", MANIFESTS)
    token = cluster.kubectl("create", "token", "node-shuffler", "--namespace=node-shuffler").strip()
    names = cluster.add_nodes(6)
    cluster.add_nm_node(names[0])
    cluster.add_cnr(names[0])
    cluster.add_nm_node("alone")
    paths = [f"{collection}/{names[0]}" for collection in (NODES, NMNODES, CNRS)]
    for path in paths:
        theirs = {"example.com/old": "x"}
        cluster.patch(path, {"metadata": {"labels": theirs, "annotations": theirs | {keys.RESERVED: "id"}}})

    eventually(lambda: not may_change(cluster, token, paths[0], CORDON))
    deployer = account(cluster, "node-shuffler-deployer")
    eventually_equal(lambda: refusal(cluster, deployer, paths[0], CORDON), "")
    assert not may_change(cluster, token, paths[1], {"status": {"nodeStatus": "Lost"}})
    assert [(path, p) for path in paths for p in FORBIDDEN if may_change(cluster, token, path, p)] == []
    ours = {
        "metadata": {
            "annotations": dict.fromkeys(keys.WRITTEN_ANNOTATIONS, "x") | {keys.RESERVED: None},
            "labels": dict.fromkeys(keys.LABELS, "x"),
        }
    }
    assert all(may_change(cluster, token, path, ours) for path in paths)

    cluster.add_scheduler("a", labelNodes=True)
    has_resource_claims = add_waiting_pod_with_claims(cluster, "a")
    kubeconfig = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)
    flags = ("--leader-elect-namespace=node-shuffler", "--scheduler-timeout=3s", "--drain-delay=100ms")
    controller(*flags, kubeconfig=kubeconfig)
    eventually_equal(cluster.sizes, {"a": 6})
    heartbeat = cluster.add_beating_scheduler("b", by_lease=True)
    eventually(lambda: set(cluster.sizes()) == {"a", "b"})
    heartbeat.stop()
    for collection, count in ((NODES, 6), (NMNODES, 2), (CNRS, 1)):
        eventually_equal(lambda collection=collection: cluster.sizes(collection), {"a": count})
    cluster.delete_scheduler("b")
    assert ("pods", "watch") not in used(cluster.control_plane)

    cluster.patch(f"{SCHEDULERS}/a", {"spec": {"group": "g"}})
    cluster.add_scheduler("c", group="g")
    eventually(lambda: "c" in cluster.sizes())
    eventually_equal(lambda: [cluster.balanced(name).get("status") for name in "ac"], ["True", "True"])
    assert {node["labels"].get(keys.GROUP) for node in cluster.metadata().values()} == {"g"}
    cluster.patch(paths[0], {"metadata": {"annotations": {keys.LOAN: "{}"}}})
    eventually(lambda: keys.LOAN not in cluster.metadata()[names[0]]["annotations"])

    # A CNR is read only after a conflict, which cannot be had on demand.
    unused = {("customnoderesources", "get")} | (
        set() if has_resource_claims else {("resourceclaims", "list")}
    )
    eventually_equal(lambda: used(cluster.control_plane) | unused, granted())


def test_without_the_right_to_read_pods_a_groups_nodes_are_still_placed(cluster, controller, tmp_path):
    name, roles = "without-pods", "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    rules = kustomize()["ClusterRole", "node-shuffler"]["rules"]
    cluster.create(
        roles, {"metadata": {"name": name}, "rules": [r for r in rules if r["resources"] != ["pods"]]}
    )
    token = account(cluster, name, role=name)
    for scheduler in "ab":
        cluster.add_scheduler(scheduler, group="g")
    kubeconfig = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)
    running = controller("--no-leader-elect", kubeconfig=kubeconfig)

    eventually(lambda: "cannot list pods: 403" in running.logs())
    cluster.add_nodes(4)
    eventually_equal(cluster.sizes, {"a": 2, "b": 2})
    assert running.ready()


def test_a_participant_that_an_overlay_has_moved_is_guarded_and_told_of_a_webhooks_keys(cluster, tmp_path):
    def apply(**fields):
        cluster.kubectl("apply", "-k", overlay(tmp_path, "participant", namespace="moved", **fields))

    def refused(patch):
        return refusal(cluster, token, f"{NODES}/n", patch)

    apply()
    token = cluster.kubectl("create", "token", "participant", "--namespace=moved").strip()
    cluster.add_node("n")
    eventually(lambda: "a participant may not change spec.unschedulable" in refused(CORDON))
    deployer = account(cluster, "participant-deployer")
    eventually_equal(lambda: refusal(cluster, deployer, f"{NODES}/n", CORDON), "")
    answer = {"metadata": {"annotations": {keys.RESERVED: "id"}}}
    with mutating_webhook(cluster, [{"op": "add", "path": "/metadata/labels/audited", "value": "yes"}]):
        eventually(lambda: "allowedLabels={audited}" in refused(answer))
        allow = [{"op": "replace", "path": "/spec/variables/0/expression", "value": "['audited']"}]
        apply(patches=[{"target": {"kind": "ValidatingAdmissionPolicy"}, "patch": json.dumps(allow)}])
        eventually_equal(lambda: refused(answer), "")
        assert "allowedLabels={other}" in refused({"metadata": {"labels": {"other": "x"}}})
