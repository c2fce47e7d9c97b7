"""Users' own overlays, and crds/ as a base, with real kubectl on a real API server."""

import json

import pytest

from tests.manifests.admission import CORDON, refusal
from tests.manifests.rendering import MANIFESTS, ROOT, kustomize, overlay
from tests.support.cluster import NODES
from tests.support.waiting import eventually

UNINSTALL = "kubectl delete -k manifests/ --selector='!nodeshuffler.io/keep'"


@pytest.mark.parametrize("prefix", ["", "team-"])
def test_an_overlay_that_moves_or_renames_the_account_keeps_its_guard_and_its_rights(
    cluster, namespaces, tmp_path, prefix
):
    cluster.kubectl("apply", "-k", overlay(tmp_path, "base", namespace="platform", namePrefix=prefix))
    assert namespaces() == {"platform": "Active"}
    token = cluster.kubectl("create", "token", f"{prefix}node-shuffler", "--namespace=platform").strip()
    cluster.add_node("n")
    eventually(lambda: "node-shuffler may not" in refusal(cluster, token, f"{NODES}/n", CORDON))
    account = f"--as=system:serviceaccount:platform:{prefix}node-shuffler"
    assert cluster.kubectl("auth", "can-i", "create", "events", "--namespace=default", account) == "yes\n"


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
    assert UNINSTALL in (ROOT / "docs" / "operate.md").read_text()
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
