"""Pods and nodes that are as deep or as wordy as the API server allows, in the router."""

import json

import pytest

from shuffler.admission.reviews import Unreadable, read_bind, read_review
from shuffler.admission.router.pods import read_pod
from testbed.nodes import node_body
from tests.admission.pods import MEMBERS, add_members, metric, pod, pods_in
from tests.support.api import NODES
from tests.support.deep import create_deep


def review(body, **fields):
    request = {"uid": "7", "namespace": "default", "object": body, **fields}
    whole = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return read_review(json.dumps(whole).encode())


def test_a_deep_pod_is_routed_beside_a_deep_node(cluster, router):
    add_members(cluster)
    create_deep(cluster, NODES, node_body("deep"))
    running = router()

    stored = [create_deep(cluster, pods_in(), pod()).text for _ in MEMBERS]

    for member in MEMBERS:
        assert sum(f'"schedulerName":"{member}"' in text for text in stored) == 1
    assert metric(running, "shuffler_router_skipped_pods_total", reason="unreadable") == 0


def test_a_pod_with_too_many_values_is_not_decoded():
    with pytest.raises(Unreadable, match="over 100,000 values"):
        read_pod(review(pod(affinity=[0] * 100_001)))


def test_a_review_with_too_many_deep_values_is_given_up():
    deep = b"[" * 10_000 + b"]" * 10_000
    with pytest.raises(Unreadable, match="100,000 brackets"):
        read_review(b'{"more":[' + b",".join([deep] * 6) + b"]}")


@pytest.mark.parametrize(("values", "process"), [([], ""), (["uid"], "uid"), (["uid", 0, 0], "uid")])
def test_only_the_first_of_a_callers_pods_is_decoded(values, process):
    binding = {"metadata": {"name": "pod"}, "target": {"name": "node"}}
    user = {"extra": {"authentication.kubernetes.io/pod-uid": values}}
    assert read_bind(review(binding, userInfo=user)).process == process
