"""Each routing rule, through the real API server's admission. No scheduler runs."""

import json
from collections import Counter

import pytest

from shuffler.api import keys
from shuffler.api.keys import ROUTE, ROUTE_KEY, ROUTED_BY, ROUTED_FROM
from shuffler.errors import ShufflerError
from tests.admission.pods import (
    DEVICES,
    HOST,
    MEMBERS,
    REQUIRED,
    ZONE,
    add_members,
    add_nodes,
    dealt,
    metric,
    name_for,
    pod,
    pods_in,
    spread,
    term,
)
from tests.support.api import NODES, SCHEDULERS, leases
from tests.support.waiting import consistently, eventually, eventually_equal

EVENLY = dict.fromkeys(MEMBERS, 2)
ROUTED, REVIEWS = "shuffler_routed_pods_total", "shuffler_route_duration_seconds_count"
GANGS = [
    ("annotations", ROUTE_KEY),
    ("labels", "scheduling.x-k8s.io/pod-group"),
    ("annotations", "scheduling.k8s.io/group-name"),
    ("labels", "kueue.x-k8s.io/pod-group-name"),
    ("annotations", "gang.scheduling.koordinator.sh/name"),
]


def add_namespaces(cluster, *names):
    for name in names:
        assert cluster.request(
            "POST", "/api/v1/namespaces", json={"metadata": {"name": name}}
        ).status_code in (201, 409)


def by_key(cluster, place="annotations", key=ROUTE_KEY):
    return [name_for(cluster, pod(metadata={place: {key: f"job-{n}"}})) for n in range(24)]


def test_each_kind_of_pod_goes_where_the_table_says(cluster, router):
    add_members(cluster)
    running = router()
    has_devices = cluster.request("GET", "/apis/resource.k8s.io/v1").ok  # An older server drops the field.

    assert dealt(cluster, pod()) == EVENLY
    assert dealt(cluster, pod(**DEVICES)) == ({"shards": 8} if has_devices else EVENLY)
    for place, key in GANGS:
        assert len(dealt(cluster, pod(metadata={place: {key: "job"}}, **spread(ZONE)))) == 1
        assert set(by_key(cluster, place, key)) == set(MEMBERS)
    together = [term("podAffinity", HOST), term("podAntiAffinity", ZONE), spread(ZONE), spread(HOST)]
    assert len({name for spec in together for name in dealt(cluster, pod(**spec))}) == 1
    add_namespaces(cluster, *(namespaces := [f"team-{n}" for n in range(8)]))
    assert len({name_for(cluster, pod(**spread(ZONE)), each) for each in namespaces}) > 1
    assert {name_for(cluster, pod(**spread(ZONE, app=f"app-{n}"))) for n in range(24)} == set(MEMBERS)
    for spec in (term("podAntiAffinity", HOST), spread(ZONE, "ScheduleAnyway")):
        assert dealt(cluster, pod(**spec)) == EVENLY

    counts = {rule: metric(running, ROUTED, rule=rule) for rule in ("devices", "key", "topology", "turn")}
    assert counts == {"devices": 8 * has_devices, "key": 40, "topology": 32, "turn": 32 - 8 * has_devices}
    stored = cluster.metadata(pods_in()).values()
    assert {each["annotations"][ROUTED_FROM] for each in stored} == {"shards"}
    assert Counter(each["annotations"][ROUTED_BY] for each in stored) == Counter(counts)


def test_turns_follow_the_nodes_that_a_pod_may_use(cluster, router):
    add_members(cluster)
    add_nodes(cluster, "shards-2", 1, gpu="a100")
    add_nodes(cluster, "shards-3", 3, gpu="a100")
    router()
    any_gpu = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}]}

    assert dealt(cluster, pod(), 8) == {"shards": 1, "shards-2": 2, "shards-3": 4, "shards-4": 1}
    assert dealt(cluster, pod(nodeSelector={"gpu": "a100"})) == {"shards-2": 2, "shards-3": 6}
    assert dealt(cluster, pod(affinity={"nodeAffinity": {REQUIRED: any_gpu}})) == {
        "shards-2": 2,
        "shards-3": 6,
    }
    assert dealt(cluster, pod(nodeSelector={"gpu": "h100"})) == EVENLY

    cluster.set_owner("shards-2-0001", "shards")
    eventually_equal(lambda: dealt(cluster, pod(nodeSelector={"gpu": "a100"})), {"shards": 2, "shards-3": 6})
    cluster.patch(f"{NODES}/shards-2-0000", {"metadata": {"labels": {"gpu": "l4"}}})
    eventually_equal(lambda: dealt(cluster, pod(nodeSelector={"gpu": "l4"})), {"shards-2": 8})
    add_nodes(cluster, "shards-4", 1, gpu="h100")
    eventually_equal(lambda: dealt(cluster, pod(nodeSelector={"gpu": "h100"})), {"shards-4": 8})


def test_a_member_whose_lease_has_lapsed_gets_no_plain_pod_and_no_new_key(cluster, router, tmp_path):
    add_members(cluster, MEMBERS[:3])
    heartbeat = cluster.add_beating_scheduler("shards-4", by_lease=True)
    cluster.patch(f"{SCHEDULERS}/shards-4", {"spec": {"group": "shards"}})
    add_nodes(cluster, "shards-4", 1)
    policy = tmp_path / "policy.yaml"
    header = "apiVersion: nodeshuffler.io/v1alpha1\nkind: ShufflerConfiguration\n"
    policy.write_text(header + "plugins: [{name: only-the-controller-has-it}]")
    running = router(flags=[f"--config={policy}"])
    earlier, without = by_key(cluster), dict.fromkeys(MEMBERS[:3], 4)
    assert dealt(cluster, pod()) == EVENLY

    cluster.patch(f"{leases()}/shards-4", {"spec": {"leaseDurationSeconds": 2}})
    heartbeat.stop()
    heartbeat.beat()
    eventually_equal(lambda: dealt(cluster, pod(), 12), without, timeout=30)  # It is Active for 60 s.
    later = by_key(cluster)
    assert {before for before, after in zip(earlier, later, strict=True) if before != after} == {"shards-4"}

    running.process.kill()
    running.start()
    assert dealt(cluster, pod(), 12) == without
    assert by_key(cluster) == later

    cluster.delete(f"{leases()}/shards-4")
    consistently(lambda: dealt(cluster, pod(), 12) == without, duration=0.5)
    cluster.create(leases(), {"metadata": {"name": "shards-4"}, "spec": {"holderIdentity": "shards-4"}})

    heartbeat.resume()
    eventually_equal(lambda: dealt(cluster, pod()), EVENLY)

    policy.write_text(header + "schedulers: {shards-4: {weight: 0}}")
    eventually_equal(lambda: dealt(cluster, pod(), 12), without)
    assert by_key(cluster) == later


def test_workloads_of_one_pod_take_turns_whatever_comes_between_them(cluster, router):
    add_members(cluster)
    add_members(cluster, ["a", "b"], group="batch")
    running, jobs = router("shards", "batch"), Counter()

    for number in range(9):
        dealt(cluster, pod(), 2)
        dealt(cluster, pod(scheduler="batch"), 1)
        job = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": str(number), "controller": True}
        jobs += dealt(cluster, pod(metadata={"ownerReferences": [job]}), 1)

    assert sorted(jobs.values()) == [2, 2, 2, 3]
    [warning] = [line for line in running.process.output().splitlines() if "stay Pending" in line]
    assert warning.endswith("group=batch")


def test_a_member_that_never_started_gets_no_key(cluster, router):
    add_members(cluster, MEMBERS[:2])
    cluster.add_scheduler("shards-3", group="shards", lease={"namespace": "default", "name": "absent"})
    router()

    assert set(by_key(cluster)) == {"shards", "shards-2"}


def test_a_dry_run_shows_the_next_turn_without_taking_it(cluster, router):
    add_members(cluster)
    running = router()

    for _ in MEMBERS:
        foreseen = {name_for(cluster, pod()), name_for(cluster, pod())}
        assert set(dealt(cluster, pod(), 1)) == foreseen

    assert metric(running, ROUTED) == 4


def test_a_routed_pod_can_be_applied_again_and_by_another_manager_with_the_documented_flag(cluster, router):
    add_members(cluster)
    router()

    def apply(*flags, scheduler="shards", **metadata):
        items = [pod(f"bare-{n}", scheduler, metadata=metadata) for n in range(4)]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        cluster.kubectl("apply", "--validate=false", "--filename=-", *flags, stdin=manifest)
        stored = cluster.get(pods_in())["items"]
        assert all(each["metadata"].get("labels") == metadata.get("labels") for each in stored)
        notes = [[each["metadata"]["annotations"][key] for key in keys.ROUTED] for each in stored]
        return [each["spec"]["schedulerName"] for each in stored], notes

    for side in ("--openapi-patch=false", "--server-side"):
        before = apply(side)
        assert sorted(before[0]) == MEMBERS
        for labels in ({"edited": "yes"}, {ROUTE: "false", "edition": "1"}, {ROUTE: "false", "edition": "2"}):
            assert apply(side, labels=labels) == before
        with pytest.raises(ShufflerError, match="pod updates may not change"):
            apply(side, scheduler="another")
        cluster.delete(f"{pods_in()}?gracePeriodSeconds=0")

    before = apply("--server-side", "--field-manager=one")
    with pytest.raises(ShufflerError, match="conflict"):  # The API server finds it before it calls us.
        apply("--server-side", "--field-manager=another")
    assert apply("--server-side", "--field-manager=another", "--force-conflicts") == before
    assert apply("--server-side", "--field-manager=another") == before


def test_no_other_pod_waits_for_the_router(cluster, router):
    add_members(cluster, group="default-scheduler")
    cluster.add_node("outside", labels={"pool": "infra"})
    add_namespaces(cluster, "node-shuffler")
    running = router("default-scheduler", "other-group")
    reviews, plain = metric(running, REVIEWS), {"scheduler": "default-scheduler"}
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}
    mirror = {"annotations": {"kubernetes.io/config.mirror": "1"}}

    for body, namespace in [
        (pod(scheduler="shards-2"), "default"),
        (pod(scheduler="other-group", metadata={"labels": {ROUTE: "false"}}), "default"),
        (pod(**plain, metadata={"labels": {ROUTE: "false"}}), "default"),
        (pod(**plain, nodeName="outside"), "default"),
        (pod(**plain, nodeName="outside", metadata=mirror), "default"),
        (pod(**plain, metadata={"ownerReferences": [owner]}), "default"),
        (pod(**plain), "kube-system"),
        (pod(**plain), "node-shuffler"),
    ]:
        assert name_for(cluster, body, namespace) == body["spec"]["schedulerName"]
    assert metric(running, REVIEWS) == reviews

    assert dealt(cluster, pod(scheduler=None)) == EVENLY
    cluster.patch(f"{pods_in()}/{min(cluster.metadata(pods_in()))}", {"metadata": {"labels": {"a": "b"}}})
    assert metric(running, REVIEWS) == reviews + 8
    assert dealt(cluster, pod(**plain, nodeSelector={"pool": "infra"}), 1) == {"default-scheduler": 1}


def test_a_pod_that_cannot_be_placed_is_admitted_unchanged_and_counted(cluster, router):
    add_members(cluster)
    cluster.add_scheduler("idle", group="idle", weight=0)
    running = router("shards", "idle", "nobody")
    full = {"annotations": {"a": "x" * (256 * 2**10 - 10)}}

    for body, reason in [
        (pod(scheduler="nobody"), "no_group"),
        (pod(scheduler="idle"), "no_member"),
        (pod(metadata=full), "unreadable"),
    ]:
        stored = cluster.create(pods_in(), body)
        assert stored["spec"]["schedulerName"] == body["spec"]["schedulerName"]
        assert ROUTED_FROM not in stored["metadata"].get("annotations", {})
        assert metric(running, "shuffler_router_skipped_pods_total", reason=reason) == 1


def test_the_controller_counts_the_pods_that_were_not_routed(cluster, controller, router):
    add_members(cluster)
    dealt(cluster, pod(), 5)  # Before it watches.
    leader, running = controller("--no-leader-elect"), router()
    eventually(lambda: leader.metric("shuffler_pending_pods") == 5)

    dealt(cluster, pod())
    running.process.kill()
    dealt(cluster, pod(scheduler="shards-2"))
    dealt(cluster, pod(metadata={"labels": {ROUTE: "false"}}))
    dealt(cluster, pod(), 3)

    eventually_equal(lambda: leader.metric("shuffler_pending_pods"), 32)
    assert leader.metric_by("shuffler_unrouted_pods_total", "group") == {"shards": 3}
