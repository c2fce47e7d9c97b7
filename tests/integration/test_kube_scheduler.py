"""Real kube-schedulers, run from the generated configuration and with its RBAC, keep to their partitions."""

import time
from contextlib import ExitStack

import pytest

from shuffler.api.keys import LABEL
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.kube_scheduler import KubeScheduler
from tests.support.cluster import leases
from tests.support.waiting import eventually, eventually_equal

PODS = "/api/v1/namespaces/default/pods"
TIMEOUT = 8  # kube-scheduler renews its Lease every two seconds.


@pytest.fixture
def schedulers(cluster):
    with ExitStack() as stack:
        stack.callback(cluster.delete, PODS)
        names = ("survivor", "killed", "stopped")
        yield {name: stack.enter_context(KubeScheduler(cluster.control_plane, name)) for name in names}


def test_each_binds_only_in_its_partition_and_one_that_ends_loses_its_nodes_after_the_timeout(
    cluster, controller, schedulers
):
    def labels():
        return {name: metadata["labels"].get(LABEL) for name, metadata in cluster.metadata().items()}

    def used_nodes():
        """Each node that has a pod, with that pod's scheduler."""
        specs = [pod["spec"] for pod in cluster.get(PODS)["items"]]
        return {(spec.get("nodeName"), spec["schedulerName"]) for spec in specs}

    nodes = cluster.add_nodes(9)
    shuffler = controller(f"--scheduler-timeout={TIMEOUT}s", "--drain-delay=200ms")
    eventually_equal(cluster.sizes, dict.fromkeys(schedulers, 3))
    owners = cluster.owners()
    eventually_equal(labels, owners)

    # A node holds one such pod, so each scheduler has one too many for its partition.
    for name in schedulers:
        for number in range(4):
            cluster.create(PODS, pod_body(f"{name}-{number}", name, 20))
    left_over = {(None, name) for name in schedulers}
    eventually_equal(used_nodes, {*owners.items(), *left_over})

    def unschedulable():
        pods = cluster.get(PODS, fieldSelector="spec.nodeName=")["items"]
        return [c.get("reason") for pod in pods for c in pod["status"].get("conditions", [])]

    eventually_equal(unschedulable, ["Unschedulable"] * 3)
    assert used_nodes() == {*owners.items(), *left_over}
    for scheduler in schedulers.values():
        assert "forbidden" not in scheduler.process.output()

    recorder = cluster.record()
    ended = time.monotonic()
    schedulers["killed"].process.kill()
    schedulers["stopped"].process.terminate()
    assert cluster.get(f"{leases('kube-system')}/kube-scheduler-stopped")["spec"]["holderIdentity"] == ""
    # This makes room for the survivor's last pod, on a node that is not yet the survivor's.
    emptied = cluster.get(PODS, fieldSelector="spec.schedulerName=killed,spec.nodeName!=")["items"][0]
    cluster.delete(f"{PODS}/{emptied['metadata']['name']}")

    eventually(lambda: cluster.owners() != owners)
    assert time.monotonic() - ended > TIMEOUT / 2
    eventually_equal(labels, dict.fromkeys(nodes, "survivor"))
    assert cluster.sizes() == {"survivor": 9}
    assert set(recorder.counts()) == {node for node in nodes if owners[node] != "survivor"}
    assert "killed is Inactive" in shuffler.logs()
    assert "stopped is Inactive" in shuffler.logs()

    # Without the generated flag, this would take five minutes.
    eventually(lambda: (emptied["spec"]["nodeName"], "survivor") in used_nodes(), timeout=90)
