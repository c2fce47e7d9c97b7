"""What is read of pods and nodes, beyond what the comparison with kube-scheduler can show."""

import weakref

import pytest

from shuffler.api import keys
from shuffler.api.scheduling import Match, PodTerm, Relation
from shuffler.kube.scheduling.pods import MOST_LABELS, MOST_TERM_BYTES
from tests.kube.scheduling.bodies import node, node_affinity, pod

DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
WEB = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}
IS_WEB = Match("app", "In", ("web",))


def workload(**fields):
    return pod(metadata={"labels": {"app": "web", "hash": "1"}}, **fields).unbound.workload


def apart(**fields):
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [WEB | fields]}}


def test_a_pod_that_is_being_deleted_takes_room_if_it_is_bound_and_otherwise_wants_none():
    assert pod(metadata=DELETED, nodeName="n").footprint.requests == (("cpu", 1000), ("pods", 1))
    assert pod(metadata=DELETED).unbound is None


@pytest.mark.parametrize(("reason", "marked"), [("Unschedulable", True), ("SchedulerError", False)])
def test_only_the_reason_unschedulable_is_a_mark(reason, marked):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": "0/3 nodes"}
    assert pod(status={"conditions": [condition]}).unbound.unschedulable is marked


def test_replicas_share_one_footprint_or_workload_for_as_long_as_they_exist():
    def replica(name, owner="set", **spec):
        labels = {"app": "db", "statefulset.kubernetes.io/pod-name": name}
        metadata = {"labels": labels, "ownerReferences": [{"uid": owner, "controller": True}]}
        return pod(name, metadata=metadata, claims=[f"data-{name}"], **spec)

    assert replica("db-0", nodeName="m").footprint is replica("db-1", nodeName="n").footprint
    assert replica("db-0").unbound.workload is replica("db-1").unbound.workload
    assert replica("db-0").unbound.workload != replica("db-1", owner="other").unbound.workload

    waiting, bound = replica("db-0"), replica("db-1", nodeName="n")
    shared = weakref.ref(waiting.unbound.workload), weakref.ref(bound.footprint)
    del waiting, bound
    assert [each() for each in shared] == [None, None]  # Or each Job that ever ran would take memory.


def test_bound_pods_that_differ_in_one_label_share_the_others():
    def labels(name):
        own = {"app": "web", "tier": "front", "id": name}
        return pod(name, metadata={"labels": own}, nodeName="n").footprint.labels

    first, second = labels("p"), labels("q")
    assert dict(second) == {"app": "web", "tier": "front", "id": "q"}
    assert [a is b for a, b in zip(first, second, strict=True)] == [True, True, False]


def test_only_so_many_labels_of_a_bound_pod_are_kept():
    labels = {f"key-{n}": "value" for n in range(10_000)}
    assert len(pod(metadata={"labels": labels}, nodeName="n").footprint.labels) == MOST_LABELS


@pytest.mark.parametrize("field", ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"])
def test_terms_that_are_too_large_are_not_decoded_and_the_requests_still_count(field):
    undecodable = {field: "x" * MOST_TERM_BYTES}
    assert "take over 32 KiB" in workload(**undecodable).problem
    assert workload(**undecodable).requests == pod(nodeName="n", **undecodable).footprint.requests != ()


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_a_gang_is_named_by_a_label_or_an_annotation(place):
    assert pod(metadata={place: {"scheduling.x-k8s.io/pod-group": "job"}}).unbound.workload.gang == "ns job"


@pytest.mark.parametrize(
    ("fields", "namespaces", "itself"),
    [
        ({}, ("ns",), True),
        ({"namespaces": ["other"]}, ("other",), False),
        ({"namespaceSelector": {}}, (), True),
    ],
)
def test_a_term_is_for_the_pods_own_namespace_unless_it_says_otherwise(fields, namespaces, itself):
    read = workload(affinity=apart(**fields))
    assert read.terms == (PodTerm(Relation.ANTI_AFFINITY, "zone", namespaces, (IS_WEB,), itself),)
    assert not read.opaque


def test_only_a_hard_spread_is_a_term():
    hard = WEB | {"whenUnsatisfiable": "DoNotSchedule", "matchLabelKeys": ["hash", "absent"]}
    [term] = workload(topologySpreadConstraints=[hard, WEB | {"whenUnsatisfiable": "ScheduleAnyway"}]).terms
    assert term == PodTerm(Relation.SPREAD, "zone", ("ns",), (IS_WEB, Match("hash", "In", ("1",))), True)


@pytest.mark.parametrize(
    "fields",
    [
        {"resourceClaims": [{"name": "gpu"}]},
        {"affinity": apart(namespaceSelector={"matchLabels": {"team": "x"}})},
        {"affinity": apart(labelSelector={"matchLabels": {"apps.kubernetes.io/pod-index": "0"}})},
    ],
)
def test_what_gives_no_hint_makes_a_workload_opaque(fields):
    assert (workload(**fields).opaque, workload(**fields).terms) == (True, ())


@pytest.mark.parametrize("value", ["-1", "+1", "no label", "x" * 64])
def test_a_term_with_a_value_that_no_label_may_have_matches_no_node(value):
    assert workload(
        affinity=node_affinity({"key": "k", "operator": "NotIn", "values": [value]})
    ).selectors == ((),)


def test_a_node_is_the_same_whoever_owns_it():
    assert node("n", zone="1", **{keys.LABEL: "a"}) == node("n", zone="1")
