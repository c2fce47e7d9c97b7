"""What the controller keeps of a pod."""

import weakref

import pytest

from shuffler.api import keys
from shuffler.api.pods import Wait
from shuffler.kube.pods import POD_SUMMARIES
from tests.admission.wire.bodies import decode
from tests.support.pods import BINDER, DENIED


def pod(name="p", metadata=(), status=(), **spec):
    return decode(POD_SUMMARIES, name, metadata, spec={"schedulerName": "a", **spec}, status=dict(status))


def marked(reason, message):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason, "message": message}]}


@pytest.mark.parametrize(
    "fields",
    [
        {"nodeName": "n"},
        {"schedulingGates": [{"name": "later"}]},
        {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
        {"status": {"phase": "Failed"}},
    ],
)
def test_a_pod_that_no_scheduler_will_try_does_not_wait(fields):
    assert pod(**fields).wait is None


@pytest.mark.parametrize(
    ("reason", "message", "wait"),
    [
        ("Unschedulable", "0/3 nodes", Wait("a", unschedulable=True)),
        ("SchedulerError", DENIED.format(BINDER, "no room"), Wait("a", refused=True)),
        ("SchedulerError", DENIED.format("policy.example.com", "no room"), Wait("a")),
        ("SchedulerError", f'failed calling webhook "{BINDER}": EOF', Wait("a")),
        ("Other", DENIED.format(BINDER, "no room"), Wait("a")),
    ],
)
def test_only_its_schedulers_mark_and_the_binders_denial_count(reason, message, wait):
    assert pod(status=marked(reason, message)).wait == wait


def test_pods_share_one_wait_for_as_long_as_they_exist():
    pods = [pod(name, schedulerName="shared") for name in "pq"]
    assert pods[0].wait is pods[1].wait
    shared = weakref.ref(pods[0].wait)
    del pods
    assert shared() is None


def test_what_is_kept_does_not_grow_with_the_pod():
    long, many = "x" * 100_000, {f"key-{number}": "value" for number in range(10_000)}
    metadata = {"labels": many, "annotations": many | {keys.ROUTED_FROM: long, keys.ROUTED_BY: long}}
    status = marked("SchedulerError", DENIED.format(BINDER, long))
    assert len(repr(pod("p", metadata, status, schedulerName=long, nodeSelector=many))) < 1000
