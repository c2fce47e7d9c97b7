"""Moves within a group and out of one, and the loans that version 0.1 has left."""

import json

import pytest

from shuffler.api import keys
from shuffler.kube.election import BINDER_LEASE_NAME
from tests.support.cluster import NODES, leases
from tests.support.pods import PODS, add_pod
from tests.support.waiting import consistently, eventually, eventually_equal

QUICK = ("--drain-delay=200ms", "--handoff-timeout=5m")


def shown(cluster, name="n"):
    """The owner, the two labels and the phase."""
    node = cluster.metadata()[name]
    phase = json.loads(node["annotations"].get(keys.HANDOFF, "{}")).get("phase")
    return node["annotations"][keys.OWNER], *map(node.get("labels", {}).get, keys.LABELS), phase


def pin(cluster, owner):
    cluster.patch(f"{NODES}/n", {"metadata": {"annotations": {keys.PIN: owner}}})


def lead_binder(cluster):
    spec = {"holderIdentity": "binder", "leaseDurationSeconds": 60}
    cluster.create(leases(), {"metadata": {"name": BINDER_LEASE_NAME}, "spec": spec})
    cluster.heartbeat("binder", lease=("default", BINDER_LEASE_NAME), interval=1)


@pytest.fixture
def group(cluster, controller):
    """The members `a` and `b`, beside `out`. The node `n` is `a`'s."""
    cluster.add_scheduler("a", group="g", labelNodes=True)
    cluster.add_scheduler("b", group="g", labelNodes=True, adopts=["retired"])
    cluster.add_scheduler("out", labelNodes=True)
    cluster.add_node("n", annotations={keys.PIN: "a"})
    controller(*QUICK)
    eventually_equal(cluster.sizes, {"a": 1})
    assert shown(cluster) == ("a", "a", "g", None)


@pytest.mark.usefixtures("group")
def test_a_move_within_a_group_is_a_handoff_until_a_binder_leads_and_then_one_write(cluster):
    add_pod(cluster, "untried", "a", marked=False)
    pin(cluster, "b")
    eventually_equal(lambda: shown(cluster), ("a", None, "g", "Releasing"))
    lead_binder(cluster)
    eventually_equal(lambda: shown(cluster), ("b", "b", "g", None))

    add_pod(cluster, "preemptor", "b", nominated="n")
    recorder = cluster.record()
    pin(cluster, "a")
    eventually_equal(lambda: shown(cluster), ("a", "a", "g", None))
    assert recorder.writes() == [("n", "b", "b"), ("n", "b", "a")]  # The pin, and the move.


@pytest.mark.usefixtures("group")
def test_a_move_out_of_a_group_waits_for_any_members_pod_and_outlasts_the_owner(cluster):
    lead_binder(cluster)
    add_pod(cluster, "untried", "retired", marked=False)
    pin(cluster, "out")
    releasing = ("a", None, None, "Releasing")
    eventually_equal(lambda: shown(cluster), releasing)
    cluster.delete_scheduler("a")
    consistently(lambda: shown(cluster) == releasing)
    cluster.delete(f"{PODS}/untried")
    eventually_equal(lambda: shown(cluster), ("out", "out", None, None))


def test_stored_loans_end_in_fair_partitions_whatever_the_tolerance(cluster, controller):
    def add(name, owner, loan=None, labelled=True, **handoff):
        annotations = {keys.LOAN: loan} if loan else {}
        if handoff:
            annotations[keys.HANDOFF] = json.dumps({"id": name, "from": owner, **handoff})
        cluster.add_node(
            name, owner=owner, annotations=annotations, labels={keys.LABEL: owner} if labelled else {}
        )

    def ended():
        for name, node in cluster.metadata().items():
            assert not {keys.LOAN, keys.HANDOFF} & node["annotations"].keys()
            assert [node["labels"].get(key) for key in keys.LABELS] == [
                node["annotations"][keys.OWNER],
                "g",
            ], name
        return cluster.sizes() == {"a": 6, "b": 6}

    times = {"since": "2026-01-01T00:00:00Z", "until": "2099-01-01T00:00:00Z"}
    loan = json.dumps({"home": "a", "pod": "default/p", **times})
    for name in "ab":
        cluster.add_scheduler(name, group="g", labelNodes=True)
    cluster.add_nodes(6, owner="b", labels={keys.LABEL: "b"})
    add("home", "a")
    add("garbage", "a", "{")
    add("lent-0", "b", loan)
    add("lent-1", "b", loan)
    add("lending", "a", labelled=False, to="b", phase="Releasing", pod="default/p")
    add("returning", "b", loan, labelled=False, to="a", phase="Releasing")
    recorder = cluster.record()

    controller(*QUICK, "--tolerance=100%", "--max-unavailable=100%")

    eventually(ended)
    assert len(recorder.moves()) <= 5  # Three are lent. The loan under way is finished, and made up for.
