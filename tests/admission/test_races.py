"""Why two of the rules keep pods together: dealt out in turn, the same pods race.

The extender holds each member between its look at the cluster and its bind, so the race is certain.
"""

import os
from contextlib import nullcontext

import pytest

from shuffler.api.keys import ROUTE
from shuffler.sandbox.extender import SlowExtender
from testbed.control_plane import ControlPlane
from tests.admission.members import configs, start
from tests.admission.pods import MEMBERS, ZONE, add_nodes, pod, pods_in, term
from tests.support.waiting import eventually

RESOURCES = "/apis/resource.k8s.io/v1"
CLAIMS = f"{RESOURCES}/namespaces/default/resourceclaims"


@pytest.fixture
def control_plane(control_plane, monkeypatch):
    """Of the default version, since the oldest that we support has no devices."""
    other = os.environ.get("SHUFFLER_SANDBOX_KUBERNETES")
    monkeypatch.delenv("SHUFFLER_SANDBOX_KUBERNETES", raising=False)
    with ControlPlane() if other else nullcontext(control_plane) as plane:
        yield plane


def apart_by_zone(_, case):
    return [pod(metadata={"labels": {"app": case}}, **term("podAntiAffinity", ZONE, case)) for _ in range(2)]


def after_one_device(cluster, case):
    """Any node can reach the device, as over a network."""
    driver = f"{case}.example.com"
    pool = {"name": case, "generation": 1, "resourceSliceCount": 1}
    devices = {"driver": driver, "pool": pool, "allNodes": True, "devices": [{"name": "only"}]}
    cluster.create(f"{RESOURCES}/resourceslices", {"metadata": {"name": case}, "spec": devices})
    selectors = [{"cel": {"expression": f"device.driver == '{driver}'"}}]
    cluster.create(
        f"{RESOURCES}/deviceclasses", {"metadata": {"name": case}, "spec": {"selectors": selectors}}
    )
    request = {"devices": {"requests": [{"name": "device", "exactly": {"deviceClassName": case}}]}}
    for number in range(2):
        cluster.create(CLAIMS, {"metadata": {"name": f"{case}-{number}"}, "spec": request})
    claims = [[{"name": "device", "resourceClaimName": f"{case}-{number}"}] for number in range(2)]
    return [pod(metadata={"labels": {"app": case}}, resourceClaims=each) for each in claims]


def test_two_pods_that_exclude_each_other_are_both_bound_unless_they_are_routed(cluster, router, stack):
    cases = {
        f"{kind}-{way}": make(cluster, f"{kind}-{way}")
        for kind, make in (("zone", apart_by_zone), ("device", after_one_device))
        for way in ("dealt", "routed")
    }
    for member in MEMBERS[:2]:
        add_nodes(cluster, member, 1, **{ZONE: "only"})
    extender = stack.enter_context(SlowExtender(delay=1.5))
    start(cluster, stack, configs(2, base=extender.configuration()))
    router(binder=False)

    def verdicts(case):
        pods = cluster.get(pods_in(), labelSelector=f"app={case}")["items"]
        marks = [each["status"].get("conditions", [{}])[0].get("status") for each in pods]
        return all(marks) and sorted(marks)

    bound = {}
    for case, pods in cases.items():
        for member, body in zip(MEMBERS, pods, strict=False):
            if case.endswith("dealt"):
                body["metadata"]["labels"][ROUTE], body["spec"]["schedulerName"] = "false", member
            cluster.create(pods_in(), body)
        bound[case] = eventually(lambda case=case: verdicts(case)).count("True")

    assert bound == {"zone-dealt": 2, "zone-routed": 1, "device-dealt": 2, "device-routed": 1}
