"""A write that the API server rejects leaves no node out of use, and the operator is told which and why."""

import contextlib
import json
import subprocess
import sys

import pytest

from shuffler.api import keys
from tests.faults.admission import ADMISSION, denying
from tests.support.cluster import NMNODES, NODES, OWNER, SCHEDULERS
from tests.support.proxy import answer, drop
from tests.support.waiting import consistently, eventually, eventually_equal

ANNOTATION_LIMIT = 256 * 1024
KEEPS_ITS_OWNER = (
    "!has(object.metadata.labels) || !('frozen' in object.metadata.labels)"
    f" || object.metadata.annotations['{OWNER}'] == oldObject.metadata.annotations['{OWNER}']"
)


def labels(cluster):
    return {name: each.get("labels", {}).get(keys.LABEL) for name, each in cluster.metadata().items()}


def test_nodes_whose_owner_may_not_change_get_their_label_back_and_the_others_move(cluster, controller):
    frozen = cluster.add_nodes(3, prefix="frozen", owner="a", labels={"frozen": "yes"})
    cluster.add_nodes(5, owner="a")
    cluster.add_nodes(8, owner="b")
    for name in "ab":
        cluster.add_scheduler(name, labelNodes=True)
    controller("--drain-delay=100ms", "--max-unavailable=2")
    eventually_equal(lambda: labels(cluster), cluster.owners())

    with denying(cluster, KEEPS_ITS_OWNER, frozen[0], {"metadata": {"annotations": {OWNER: "b"}}}):
        cluster.patch(f"{SCHEDULERS}/a", {"spec": {"weight": 0}})
        eventually_equal(cluster.sizes, {"a": 3, "b": 13})
        eventually(lambda: ", ".join(frozen) in cluster.balanced("a").get("message", ""))
        consistently(lambda: labels(cluster) == cluster.owners(), duration=2)
        command = [sys.executable, "-m", "shuffler", "status", f"--kubeconfig={cluster.kubeconfig}"]
        warning = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert f"Writes to {', '.join(frozen)} keep being rejected" in warning
    assert "ValidatingAdmissionPolicy" in warning
    eventually_equal(cluster.sizes, {"b": 16})
    eventually(lambda: cluster.balanced("a")["status"] == "True")


def test_a_webhook_that_is_down_is_named_in_the_condition(cluster, controller):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}
    webhook = {
        "name": "owners.example.com",
        "clientConfig": {"service": {"namespace": "default", "name": "no-such-service"}},
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    collection = f"{ADMISSION}/validatingwebhookconfigurations"
    cluster.add_scheduler("a")
    cluster.add_node("node")
    with contextlib.ExitStack() as stack:
        cluster.create(collection, {"metadata": {"name": "down"}, "webhooks": [webhook]})
        stack.callback(cluster.delete, f"{collection}/down")
        eventually(lambda: cluster.try_patch(f"{NODES}/node", {}).status_code == 500)
        controller()
        eventually(lambda: "owners.example.com" in cluster.balanced("a").get("message", ""))
    eventually_equal(cluster.owners, {"node": "a"})


@pytest.mark.parametrize(
    "old_record", [{}, {keys.LAST_MOVE: json.dumps({"from": "z"})}], ids=["new", "moved"]
)
def test_a_node_with_room_for_its_owner_alone_gets_that(cluster, controller, old_record):
    taken = sum(map(len, (*old_record, *old_record.values(), "filler")))
    cluster.create(
        NODES,
        {
            "metadata": {
                "name": "full",
                "annotations": {"filler": "x" * (ANNOTATION_LIMIT - 100 - taken), **old_record},
            }
        },
    )
    cluster.add_scheduler("a")

    controller()

    eventually_equal(cluster.owners, {"full": "a"})
    assert cluster.metadata()["full"]["annotations"].keys() == {"filler", OWNER}


def test_conflicts_and_lost_requests_do_not_add_up_to_a_rejection(cluster, proxy, in_process):
    def next_fault(call):
        faults.pop(0)(call)

    faults = [*[answer(409)] * 4, drop, answer(403)]
    cluster.add_scheduler("a")
    cluster.add_nodes(2, owner="a")
    in_process.shuffler()
    rule = proxy.on(next_fault, verb="patch", resource="nodes", times=len(faults))

    cluster.add_scheduler("b")

    eventually_equal(cluster.sizes, {"a": 1, "b": 1})
    assert cluster.owners()[rule.calls[0].name] == "b"


def not_found(body):
    return lambda call: call.reply(404, body)


FOREIGN_404S = pytest.mark.parametrize(
    "fault",
    [not_found(b"<html>No route</html>"), not_found(b"404 page not found\n"), answer(404)],
    ids=["html", "go", "status"],
)


@FOREIGN_404S
def test_a_404_from_something_in_between_does_not_drop_a_node(cluster, proxy, in_process, fault):
    cluster.add_scheduler("a")
    cluster.add_node("node")
    cluster.add_nm_node("machine")
    rules = [proxy.on(fault, verb="patch", name=name, times=1) for name in ("node", "machine")]

    in_process.shuffler()

    eventually_equal(lambda: cluster.owners() | cluster.owners(NMNODES), {"node": "a", "machine": "a"})
    assert all(rule.calls for rule in rules)


@FOREIGN_404S
def test_a_404_from_something_in_between_does_not_pass_for_a_missing_crd(cluster, proxy, in_process, fault):
    """Without its NMNodes, `b` would seem to have nothing."""
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(4, owner="a")
    for number in range(4):
        cluster.add_nm_node(f"machine-{number}", owner="b")
    rule = proxy.on(fault, verb="list", resource="nmnodes")

    shuffler = in_process.shuffler(wait=False)

    eventually(lambda: len(rule.calls) >= 3 and "suspect a proxy" in (shuffler.state.problem or ""))
    rule.remove()
    eventually(lambda: cluster.balanced("b").get("status") == "True")
    assert not proxy.calls(verb="patch", resource="nodes")
