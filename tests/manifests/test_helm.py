"""Real Helm on a real API server: where the chart lands, and that no namespace is ever lost."""

import re
import shutil

import pytest

from shuffler.api import keys
from tests.manifests import rendering
from tests.manifests.admission import CORDON, mutating_webhook, refusal
from tests.manifests.rendering import CHART, RELEASED_CHART, RefusedError
from tests.support.cluster import NODES
from tests.support.waiting import eventually, eventually_equal


def deployments(cluster):
    """The controller's, by namespace."""
    items = cluster.get("/apis/apps/v1/deployments")["items"]
    return {
        each["metadata"]["namespace"]: each for each in items if each["metadata"]["name"] == "node-shuffler"
    }


def uids(cluster):
    return {namespace: each["metadata"]["uid"] for namespace, each in deployments(cluster).items()}


def test_uninstalling_leaves_the_namespace_and_the_crds_and_another_release_can_follow(
    cluster, helm, namespaces
):
    helm("install", "first", CHART)
    pod = {
        "metadata": {"name": "p"},
        "spec": deployments(cluster)["node-shuffler"]["spec"]["template"]["spec"],
    }
    cluster.create("/api/v1/namespaces/node-shuffler/pods?dryRun=All", pod)  # It enforces `restricted`.
    cluster.add_scheduler("a")

    helm("uninstall", "first")
    assert (namespaces(), uids(cluster)) == ({"node-shuffler": "Active"}, {})
    assert cluster.kubectl("get", "schedulers", "-o=name").endswith("/a\n")
    helm("install", "second", CHART)
    assert set(uids(cluster)) == {"node-shuffler"}


@pytest.mark.parametrize(
    ("installed", "values", "flags"),
    [
        (CHART, [], ["--set=createNamespace=false"]),
        (RELEASED_CHART, [], ["--set=createNamespace=false"]),
        (RELEASED_CHART, ["--set=namespace=ops"], ["--reuse-values", "--set=createNamespace=false"]),
    ],
    ids=["not creating", "from 0.1.0, not creating", "from 0.1.0, reusing values"],
)
def test_an_upgrade_moves_nothing_and_neither_it_nor_uninstalling_deletes_the_namespace(
    cluster, helm, namespaces, installed, values, flags
):
    helm("install", "shuffler", installed, *values)
    before = uids(cluster)
    active = dict.fromkeys(before, "Active")
    helm("upgrade", "shuffler", CHART, *values, *flags)
    assert (namespaces(), uids(cluster)) == (active, before)
    helm("uninstall", "shuffler")
    assert (namespaces(), uids(cluster)) == (active, {})


def test_what_the_released_chart_put_beside_helms_namespace_stays_until_the_value_moves_it(
    cluster, helm, namespaces
):
    helm("install", "shuffler", RELEASED_CHART, "--namespace=platform", "--create-namespace")
    before = uids(cluster)
    helm("upgrade", "shuffler", CHART, "--namespace=platform")
    assert (set(before), uids(cluster)) == ({"node-shuffler"}, before)
    helm("upgrade", "shuffler", CHART, "--namespace=platform", "--set=namespace=ops")
    assert set(uids(cluster)) == {"ops"}
    helm("uninstall", "shuffler", "--namespace=platform")
    assert namespaces() == dict.fromkeys(["platform", "node-shuffler", "ops"], "Active")


def test_an_upgrade_from_the_released_chart_to_another_namespace_keeps_the_old_one(cluster, helm, namespaces):
    helm("install", "shuffler", RELEASED_CHART)
    helm("upgrade", "shuffler", CHART, "--set=namespace=ops")
    assert (namespaces(), set(uids(cluster))) == ({"node-shuffler": "Active", "ops": "Active"}, {"ops"})


def test_an_upgrade_from_the_released_chart_keeps_a_namespace_that_lost_its_label(cluster, helm, namespaces):
    helm("install", "shuffler", RELEASED_CHART)
    cluster.kubectl("label", "namespace", "node-shuffler", "app.kubernetes.io/name-")
    helm("upgrade", "shuffler", CHART)
    assert namespaces() == {"node-shuffler": "Active"}


def test_an_upgrade_from_a_failed_installation_waits_until_the_namespace_is_marked(cluster, helm, namespaces):
    where = "--namespace=node-shuffler"
    with pytest.raises(RefusedError, match="already exists"):  # Helm 3 has only this way to apply.
        helm("install", "shuffler", RELEASED_CHART, where, "--create-namespace", "--server-side=false")
    with pytest.raises(RefusedError, match="kubectl annotate") as refused:
        helm("upgrade", "shuffler", CHART, where)
    cluster.kubectl(*re.search("first run: kubectl (.*)", str(refused.value))[1].split())
    helm("upgrade", "shuffler", CHART, where)
    helm("uninstall", "shuffler", where)
    assert (namespaces(), uids(cluster)) == ({"node-shuffler": "Active"}, {})


@pytest.mark.parametrize("namespace", ["platform", "node-shuffler"])
def test_it_lands_in_helms_namespace_and_leaves_its_pod_security_alone(cluster, helm, namespaces, namespace):
    for _ in ("install", "upgrade"):
        helm("upgrade", "--install", "shuffler", CHART, f"--namespace={namespace}", "--create-namespace")
        assert (namespaces(), set(uids(cluster))) == ({namespace: "Active"}, {namespace})
    labels = cluster.get(f"/api/v1/namespaces/{namespace}")["metadata"]["labels"]
    assert "pod-security.kubernetes.io/enforce" not in labels


def test_a_stray_value_of_the_released_chart_is_dropped_by_the_documented_flags(cluster, helm):
    flags = "--reset-then-reuse-values --set replicaCount=null"
    assert flags in (rendering.ROOT / "CHANGELOG.md").read_text()
    helm("install", "shuffler", RELEASED_CHART, "--set=replicaCount=3,replicas=5")
    helm("upgrade", "shuffler", CHART, *flags.split())
    assert deployments(cluster)["node-shuffler"]["spec"]["replicas"] == 5


def test_as_a_subchart_it_leaves_the_other_namespaces_of_the_release_alone(cluster, helm, tmp_path):
    shutil.copytree(CHART, tmp_path / "charts" / "node-shuffler")
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: platform, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates" / "namespace.yaml").write_text(
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: agents}\n"
    )
    helm("install", "platform", tmp_path)
    before = cluster.get("/api/v1/namespaces/agents")["metadata"]["labels"]
    helm("upgrade", "platform", tmp_path)
    assert helm("get", "manifest", "platform").count("\nkind: Namespace\n") == 2
    assert cluster.get("/api/v1/namespaces/agents")["metadata"]["labels"] == before


def test_a_second_release_is_refused_with_the_reason(cluster, helm, namespaces):
    helm("install", "first", CHART)
    with pytest.raises(
        RefusedError, match="default/first already runs the node shuffler, and two would fight"
    ):
        helm("install", "second", CHART, "--set=namespace=ops")
    assert set(namespaces()) == set(uids(cluster)) == {"node-shuffler"}


def test_a_refusal_names_the_values_that_let_a_mutating_webhooks_keys_through(
    cluster, controller, helm, tmp_path
):
    def refused(patch):
        return refusal(cluster, token, f"{NODES}/{node}", patch)

    helm("install", "shuffler", CHART)
    token = cluster.kubectl("create", "token", "node-shuffler", "--namespace=node-shuffler").strip()
    node, _ = cluster.add_nodes(2)
    cluster.add_scheduler("a")
    owner = {"metadata": {"annotations": {keys.OWNER: "a"}}}
    operations = [
        {"op": "add", "path": "/metadata/labels/example.com~1audited", "value": "yes"},
        {"op": "add", "path": "/metadata/annotations", "value": {keys.OWNER: "a", "example.com/by": "me"}},
        {"op": "add", "path": "/spec/taints", "value": [{"key": "example.com/new", "effect": "NoSchedule"}]},
    ]
    with mutating_webhook(cluster, operations):
        values = eventually(lambda: re.findall(r"admissionPolicy\.\S+", refused(owner)))
        assert values == [
            "admissionPolicy.allowedLabels={example.com/audited}",
            "admissionPolicy.allowedAnnotations={example.com/by}",
            "admissionPolicy.allowedTaints={example.com/new}",
        ]
        kubeconfig = cluster.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token=token)
        process = controller("--leader-elect-namespace=node-shuffler", kubeconfig=kubeconfig)
        eventually(lambda: values[0] in cluster.balanced("a").get("message", ""))
        assert values[0] in process.logs()

        helm("upgrade", "shuffler", CHART, *(f"--set={value}" for value in values))
        eventually_equal(lambda: refused(owner), "")
        assert refused({"metadata": {"labels": {"other": "x"}}}).endswith("allowedLabels={other}")
        assert refused(CORDON | {"metadata": {"finalizers": ["example.com/hold"]}}).endswith(
            "may not change metadata.finalizers, spec.unschedulable. If a mutating webhook does, "
            "have it skip system:serviceaccount:node-shuffler:node-shuffler"
        )
        eventually_equal(cluster.sizes, {"a": 2})
