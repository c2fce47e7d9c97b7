"""Our CRDs on the real API server: what they keep, what they refuse and what kubectl shows."""

import pytest

from tests.support.cluster import CNRS, NMNODES, SCHEDULERS, definition

TIME = "2025-03-04T05:06:07Z"
QUANTITIES = {"a": 4, "b": "1500m", "c": "1.5Gi", "d": "+.5", "e": "-1.e3", "f": "2E-1.5", "g": "7n"}

# Every field of Gödel's and Katalyst's own CRDs, with values that only a loose schema lets in.
SCHEDULER = {
    "spec": {},
    "status": {
        "lastUpdateTime": TIME,
        "phase": "any word",
        "currentHost": "",
        "schedulerNodePartitionName": "Not A Name",
        "metricsStatus": {"pendingPods": -1},
    },
}
CONDITION = {"type": "Ready", "status": "maybe", "reason": "r", "message": "m", "lastHeartbeatTime": TIME}
NMNODE = {
    "spec": {"taints": [{"key": "", "value": "v", "effect": "Other", "timeAdded": TIME}]},
    "status": {
        "resourceCapacity": QUANTITIES,
        "resourceAllocatable": QUANTITIES,
        "nodeStatus": "RUNNING",
        "nodeCondition": [CONDITION, {**CONDITION, "lastTransitionTime": TIME}],
        "machineStatus": {"loadAvgLastM": "250m"},
    },
}
ZONE = {
    "name": "0",
    "type": "Socket",
    "resources": {"capacity": QUANTITIES},
    "attributes": [{"name": "n", "value": "v"}],
    "allocations": [{"consumer": "pod", "requests": QUANTITIES}],
    "siblings": [{"name": "1", "type": "Socket"}],
    "children": [{"name": "0", "type": "Numa"}],
}
CNR = {
    "spec": {
        "nodeResourceProperties": [{"propertyName": "p", "propertyQuantity": 2, "propertyValues": ["v"]}],
        "taints": [{}],
        "addedInSomeLaterRelease": True,
    },
    "status": {
        "conditions": [CONDITION],
        "resources": {"allocatable": QUANTITIES, "capacity": QUANTITIES},
        "topologyPolicy": "none",
        "topologyZone": [ZONE],
    },
}


def create(cluster, collection, fields):
    spec = definition(collection)["spec"]
    head = {
        "apiVersion": f"{spec['group']}/v1alpha1",
        "kind": spec["names"]["kind"],
        "metadata": {"name": "x"},
    }
    return cluster.request("POST", collection, json={**head, **fields})


@pytest.mark.parametrize(
    ("collection", "fields", "status_subresource"),
    [(SCHEDULERS, SCHEDULER, True), (NMNODES, NMNODE, False), (CNRS, CNR, True)],
    ids=["Scheduler", "NMNode", "CustomNodeResource"],
)
def test_an_object_of_godels_loses_no_field(cluster, collection, fields, status_subresource):
    created = create(cluster, collection, fields)
    assert created.ok, created.text
    assert ("status" not in created.json()) == status_subresource
    if status_subresource:
        cluster.patch(f"{collection}/x/status", {"status": fields["status"]})
    stored = cluster.get(f"{collection}/x")
    assert {key: stored[key] for key in fields} == fields


def test_a_bare_scheduler_gets_no_defaults(cluster):
    assert cluster.add_scheduler("bare").keys() == {"apiVersion", "kind", "metadata"}


@pytest.mark.parametrize(
    ("collection", "fields", "field"),
    [
        (SCHEDULERS, {"spec": {"lease": {"name": "a"}}}, "spec.lease.namespace"),
        (SCHEDULERS, {"spec": {"lease": {"namespace": "a"}}}, "spec.lease.name"),
        (SCHEDULERS, {"spec": {"lease": {"namespace": "a.b", "name": "a"}}}, "spec.lease.namespace"),
        (SCHEDULERS, {"spec": {"lease": {"namespace": "a", "name": "a/b"}}}, "spec.lease.name"),
        (NMNODES, {"spec": {"taints": [{"key": "a"}]}}, "spec.taints[0].effect"),
        (NMNODES, {"status": {"resourceCapacity": {"cpu": "many"}}}, "status.resourceCapacity.cpu"),
    ],
)
def test_a_bad_field_is_refused_by_name(cluster, collection, fields, field):
    response = create(cluster, collection, fields)
    assert response.status_code == 422
    assert field in [cause.get("field") for cause in response.json()["details"]["causes"]]


def test_kubectl_applies_the_files_and_shows_their_columns(cluster):
    for collection in (SCHEDULERS, NMNODES, CNRS):
        cluster.remove_crd(collection)
    cluster.control_plane.install_crds(optional=False)
    assert cluster.request("GET", NMNODES).status_code == 404
    cluster.control_plane.install_crds()
    cluster.add_scheduler("batch", lease={"namespace": "kube-system", "name": "batch.lock"}, group="shards")
    cluster.add_nm_node("m", owner="batch", status={"nodeStatus": "RUNNING"})
    cluster.add_cnr("m", owner="batch")

    def cells(kind):
        return [line.split()[:-1] for line in cluster.kubectl("get", kind).splitlines()]

    assert cells("schedulers") == [
        ["NAME", "WEIGHT", "LEASE", "GROUP"],
        ["batch", "batch.lock", "shards"],
    ]
    assert cells("nmnodes") == [["NAME", "SCHEDULER", "STATUS"], ["m", "batch", "RUNNING"]]
    assert cells("kcnr") == [["NAME", "SCHEDULER"], ["m", "batch"]]
