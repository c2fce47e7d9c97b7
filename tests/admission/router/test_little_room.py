"""Pods that may have to preempt, or to wait for room, go to one member. No scheduler runs."""

import pytest

from shuffler.api.keys import ROUTED_BY
from tests.admission.pods import HOST, MEMBERS, add_members, add_nodes, dealt, pod, pods_in, term, tried
from tests.support.api import NODES
from tests.support.waiting import eventually_equal

CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"


@pytest.fixture
def priorities(cluster):
    for name, policy in (("urgent", "PreemptLowerPriority"), ("patient", "Never")):
        cluster.create(CLASSES, {"metadata": {"name": name}, "value": 1000, "preemptionPolicy": policy})


def urgent(cpu=10, **spec):
    return pod(cpu=cpu, priorityClassName="urgent", **spec)


def rule(stored):
    return stored["metadata"]["annotations"][ROUTED_BY]


def rule_for(cluster, body):
    return rule(tried(cluster, body))


def test_only_a_pod_that_could_evict_another_and_lacks_room_is_a_preemptor(cluster, router, priorities):
    add_members(cluster, nodes=0)
    full = [node for member in MEMBERS for node in add_nodes(cluster, member, 1, pool="full")]
    for node in full:
        cluster.create(pods_in(), urgent(30, nodeName=node))
    router()
    assert rule_for(cluster, urgent()) == "full"  # All have one priority.

    cluster.create(pods_in(), pod("low", nodeName=full[0]))
    eventually_equal(lambda: rule_for(cluster, urgent()), "preemptor")
    assert (
        rule_for(cluster, pod(cpu=10))
        == rule_for(cluster, pod(cpu=10, priorityClassName="patient"))
        == "full"
    )
    assert rule_for(cluster, urgent("100m")) == "turn"

    cluster.add_nodes(4, prefix="outside", owner="another")
    for node in cluster.add_nodes(3, prefix="spare", owner="shards-2"):
        cluster.patch(f"{NODES}/{node}", {"spec": {"taints": [{"key": "own", "effect": "NoSchedule"}]}})
    tolerant = {"tolerations": [{"key": "own", "operator": "Exists"}]}
    eventually_equal(
        lambda: [rule_for(cluster, urgent(**each)) for each in (tolerant, {})], ["turn", "preemptor"]
    )
    assert rule_for(cluster, urgent(**tolerant, nodeSelector={"pool": "full"})) == "preemptor"
    assert rule_for(cluster, urgent(**tolerant, **term("podAntiAffinity", HOST))) == "preemptor"
    assert dealt(cluster, urgent()) == {"shards": 8}

    cluster.delete(f"{pods_in()}/low?gracePeriodSeconds=0")
    eventually_equal(lambda: rule_for(cluster, urgent()), "full")


def test_a_burst_is_dealt_out_only_while_all_of_it_has_room(cluster, router, priorities):
    add_members(cluster, nodes=2)  # Room for 24.
    for _ in range(4):
        cluster.create(pods_in(), pod(nodeName="shards-0000"))
    router()

    stored = [cluster.create(pods_in(), urgent()) for _ in range(30)]

    assert [*map(rule, stored)] == ["turn"] * 11 + ["preemptor"] * 19
    assert {each["spec"]["schedulerName"] for each in stored[:11]} == set(MEMBERS)
    assert {each["spec"]["schedulerName"] for each in stored[11:]} == {"shards"}

    mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    for each in stored:  # Those that can go nowhere take no room.
        cluster.patch(f"{pods_in()}/{each['metadata']['name']}/status", {"status": {"conditions": [mark]}})
    eventually_equal(lambda: rule_for(cluster, urgent()), "turn")


def test_pods_that_it_could_not_evict_and_a_stray_one_do_not_send_a_burst_to_one_member(
    cluster, router, priorities
):
    add_members(cluster)  # Room for 12.
    (outside,) = cluster.add_nodes(1, prefix="outside", owner="another")
    for _ in range(5):
        cluster.create(pods_in(), pod(nodeName=outside))
    router()
    assert [rule(cluster.create(pods_in(), urgent())) for _ in range(8)] == ["turn"] * 8

    cluster.create(pods_in(), pod(nodeName="shards-0000"))
    eventually_equal(lambda: rule_for(cluster, urgent()), "preemptor")
    assert [rule(cluster.create(pods_in(), urgent())) for _ in range(4)] == ["preemptor"] * 2 + ["turn"] * 2


def test_neither_a_gated_queue_nor_a_few_large_pods_make_an_empty_cluster_look_full(
    cluster, router, priorities
):
    add_members(cluster)
    for _ in range(3):
        cluster.create(pods_in(), pod(nodeName="shards-0000"))
    router()

    for _ in range(12):
        cluster.create(pods_in(), pod(cpu=10, schedulingGates=[{"name": "example.com/quota"}]))
    assert rule_for(cluster, urgent()) == "turn"

    cluster.create(pods_in(), pod(cpu=10))
    assert rule_for(cluster, urgent("10m")) == "turn"


def test_pods_beyond_the_room_that_is_left_wait_at_one_member(cluster, router):
    add_members(cluster)  # Room for 12.
    for _ in range(3):
        cluster.create(pods_in(), pod(cpu=10, nodeSelector={"pool": "empty"}))
    router()

    stored = [cluster.create(pods_in(), pod(cpu=10)) for _ in range(24)]

    assert [*map(rule, stored)] == ["turn"] * 18 + ["full"] * 6
    assert {each["spec"]["schedulerName"] for each in stored[18:]} == {"shards"}
    assert rule_for(cluster, pod(cpu=1)) == "turn"
    assert rule_for(cluster, pod(cpu=10, schedulingGates=[{"name": "example.com/quota"}])) == "turn"
    assert rule_for(cluster, pod(cpu=10, nodeSelector={"pool": "empty"})) == "turn"

    cluster.add_nodes(2, prefix="new", owner="shards-2")
    eventually_equal(lambda: rule_for(cluster, pod(cpu=10)), "turn")
