"""The Scheduler CRD and the controller agree on which specs are valid."""

import pytest

from shuffler.kube.wire import read_spec
from tests.support.cluster import SCHEDULERS

GOOD_KEYS = ["a", "A_b.c-9", "example.com/gpu", "x" * 63, f"{'p' * 253}/{'x' * 63}"]
BAD_KEYS = [
    *["", "_a", "a_", "-a", "a b", "é", "a\n", "x" * 64, "/a", "a/", "a/b/c"],
    *["Example.com/a", "a..b/c", "a.-b/c", "a_b/c", f"{'p' * 254}/x"],
]
GOOD_VALUES = ["", "A_b.c-9", "x" * 63]
BAD_VALUES = ["_a", "a.", "a/b", "a b", "é", "a\n", "x" * 64, 1, True]


def expression(**fields):
    return {"nodeSelector": {"matchExpressions": [fields]}}


def selectors(keys, values):
    for key, value in [*((key, "v") for key in keys), *(("k", value) for value in values)]:
        yield {"nodeSelector": {"matchLabels": {key: value}}}
        yield expression(key=key, operator="In", values=[value])


GOOD = [
    *selectors(GOOD_KEYS, GOOD_VALUES),
    *({"weight": weight} for weight in (0, 1, 10_000)),
    {"nodeSelector": {}},
    expression(key="k", operator="Exists"),
    expression(key="k", operator="DoesNotExist", values=[]),
]
BAD = [
    *selectors(BAD_KEYS, BAD_VALUES),
    *({"weight": weight} for weight in (-1, 10_001, 1.5, "2", True)),
    {"nodeSelector": "gpu=true"},
    expression(key="k"),
    expression(operator="Exists"),
    expression(key="k", operator="In"),
    expression(key="k", operator="NotIn", values=[]),
    expression(key="k", operator="Exists", values=["v"]),
    expression(key="k", operator="Gt", values=["1"]),
]


def manifest(spec):
    head = {"apiVersion": "scheduling.godel.kubewharf.io/v1alpha1", "kind": "Scheduler"}
    return {**head, "metadata": {"name": "x"}, "spec": spec}


def submit(cluster, spec):
    return cluster.request("POST", SCHEDULERS, params={"dryRun": "All"}, json=manifest(spec))


def test_both_accept_every_good_spec(cluster):
    assert [spec for spec in GOOD if not submit(cluster, spec).ok] == []
    assert [spec for spec in GOOD if read_spec(spec)[1]] == []


def test_both_refuse_every_bad_spec_and_name_the_field(cluster):
    for spec in BAD:
        (field,) = spec
        response = submit(cluster, spec)
        assert response.status_code == 422, spec
        assert f"spec.{field}" in response.json()["message"]
        assert f"spec.{field}" in read_spec(spec)[1]


@pytest.mark.parametrize(
    ("length", "spec", "refusal"),
    [
        (63, {"labelNodes": True, "handoff": "Drain"}, None),
        (253, {"labelNodes": False, "handoff": "Acknowledge"}, None),
        (64, {"labelNodes": True}, "at most 63 characters"),
        (1, {"handoff": "Drain"}, "handoff Drain needs labelNodes"),
        (1, {"handoff": "Drain", "labelNodes": False}, "handoff Drain needs labelNodes"),
        (1, {"handoff": "drain"}, "spec.handoff"),
        (1, {"schedulerName": ""}, "spec.schedulerName"),
    ],
)
def test_a_label_or_handoff_that_cannot_work_is_refused(cluster, length, spec, refusal):
    body = manifest(spec) | {"metadata": {"name": "x" * length}}
    response = cluster.request("POST", SCHEDULERS, json=body)
    assert response.status_code == (422 if refusal else 201), response.text
    if refusal:
        assert refusal in response.json()["message"]


def test_label_nodes_cannot_be_turned_on_later_for_a_long_name(cluster):
    name = "x" * 64
    cluster.add_scheduler(name)
    options = {
        "json": {"spec": {"labelNodes": True}},
        "headers": {"Content-Type": "application/merge-patch+json"},
    }
    response = cluster.request("PATCH", f"{SCHEDULERS}/{name}", **options)
    assert response.status_code == 422
    assert "at most 63 characters" in response.json()["message"]
