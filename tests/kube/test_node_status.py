"""The pools `capacity` and `schedulable`, as read from a machine's status."""

import msgspec
import pytest

from shuffler.api.objects import Kind
from shuffler.kube.node_status import NodeBody, to_node

READY = [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True", "reason": "r"}]


def read(kind=Kind.NODE, **fields):
    return to_node(kind, msgspec.convert({"metadata": {"name": "n"}, **fields}, NodeBody))


@pytest.mark.parametrize(
    ("capacity", "size"),
    [
        ({"cpu": "4", "memory": "16Gi"}, "cpu=4,memory=16Gi"),
        ({"cpu": "4000m", "memory": "16393216Ki", "pods": "110"}, "cpu=4,memory=16Gi"),
        ({"cpu": 4, "memory": "17e9", "nvidia.com/gpu": "0"}, "cpu=4,memory=16Gi"),
        ({"nvidia.com/gpu": "8", "cpu": "1500m", "memory": "2G"}, "cpu=1.5,memory=2Gi,nvidia.com/gpu=8"),
        ({"cpu": "1.2.3", "memory": "much"}, "cpu=0,memory=0Gi"),
        (None, "cpu=0,memory=0Gi"),
    ],
)
def test_machines_of_one_size_have_one_capacity_however_it_is_written(capacity, size):
    assert read(status={"capacity": capacity}).capacity == size
    assert read(Kind.NM_NODE, status={"resourceCapacity": capacity}).capacity == size


@pytest.mark.parametrize(
    ("fields", "schedulable"),
    [
        ({"status": {"conditions": READY}}, True),
        ({"status": {"nodeCondition": READY}}, True),
        ({"status": {"conditions": READY}, "spec": {"unschedulable": True}}, False),
        ({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, False),
        ({}, False),
    ],
)
def test_schedulable_means_ready_and_not_cordoned(fields, schedulable):
    assert read(**fields).schedulable is schedulable
