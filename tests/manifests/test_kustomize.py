"""Users' own overlays, and crds/ as a base, with real kubectl on a real API server."""

import json

from tests.manifests.admission import CORDON, refusal
from tests.manifests.rendering import MANIFESTS, ROOT, kustomize, overlay
from tests.support.cluster import NODES
from tests.support.waiting import eventually

UNINSTALL = "kubectl delete -k manifests/ --selector='!nodeshuffler.io/keep'"


def test_an_overlay_that_moves_the_account_keeps_its_guard_and_its_rights(cluster, namespaces, tmp_path):
    cluster.kubectl("apply", "-k", overlay(tmp_path, "base", namespace="platform"))
    assert namespaces() == {"platform": "Active"}
    token = cluster.kubectl("create", "token", "node-shuffler", "--namespace=platform").strip()
    cluster.add_node("n")
    eventually(lambda: "node-shuffler may not" in refusal(cluster, token, f"{NODES}/n", CORDON))
    account = "--as=system:serviceaccount:platform:node-shuffler"
    assert cluster.kubectl("auth", "can-i", "create", "events", "--namespace=default", account) == "yes\n"
    assert cluster.kubectl("auth", "can-i", "patch", "leases/node-shuffler", "-nplatform", account) == "yes\n"


def test_the_docs_rule_out_a_prefix_since_kustomize_would_rename_the_lease_in_the_role(tmp_path):
    role = kustomize(overlay(tmp_path, "base", namePrefix="team-"))["Role", "team-node-shuffler"]
    assert role["rules"][-1]["resourceNames"] == ["team-node-shuffler"]
    assert "Do not set `namePrefix:` or `nameSuffix:`" in (ROOT / "docs" / "install.md").read_text()


def test_one_namespace_holds_the_controller_and_the_participants_with_the_documented_patch(tmp_path):
    patch = "{$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: node-shuffler-participants}}"
    assert patch in (ROOT / "docs" / "install.md").read_text()
    objects = kustomize(
        overlay(tmp_path, "base", "participant", namespace="platform", patches=[{"patch": patch}])
    )
    assert [name for kind, name in objects if kind == "Namespace"] == ["platform"]
    assert objects["ServiceAccount", "participant"]["metadata"]["namespace"] == "platform"


def test_an_overlay_can_leave_a_shared_namespace_alone(tmp_path):
    patch = {
        "$patch": "delete",
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "node-shuffler"},
    }
    objects = kustomize(
        overlay(tmp_path, "base", namespace="platform", patches=[{"patch": json.dumps(patch)}])
    )
    assert set(objects) == set(kustomize()) - {("Namespace", "node-shuffler")}


def test_the_documented_uninstall_removes_all_but_the_namespace(cluster, namespaces):
    assert UNINSTALL in (ROOT / "docs" / "install.md").read_text()
    cluster.kubectl("apply", "-k", MANIFESTS)
    cluster.kubectl("delete", "-k", MANIFESTS, "--selector=!nodeshuffler.io/keep", "--wait=false")
    assert (
        cluster.kubectl("get", "-k", MANIFESTS, "--ignore-not-found", "-o=name")
        == "namespace/node-shuffler\n"
    )
    assert namespaces() == {"node-shuffler": "Active"}


def test_crds_is_a_base_with_the_same_definitions_as_the_plain_folder(cluster, tmp_path):
    def applied(*source):
        return sorted(cluster.kubectl("apply", "--dry-run=server", "-o=name", *source).split())

    plain = applied("-f", ROOT / "crds")
    assert applied("-k", overlay(tmp_path, ROOT / "crds")) == plain
    assert [name.split("/")[1].split(".")[0] for name in plain] == ["nodepartitions", "schedulers"]
