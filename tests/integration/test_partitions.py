"""Partitions become fair with the fewest moves, and otherwise stay still."""

import json
from collections import Counter
from datetime import UTC, datetime

from tests.support.cluster import NODES, OWNER, SCHEDULERS, leases
from tests.support.waiting import consistently, eventually, eventually_equal

LAST_MOVE = "nodeshuffler.io/last-move"
WINDOW = "8s"  # For a wait within which the test must take its next step, even on a machine that stalls.


def last_move(metadata):
    return json.loads(metadata["annotations"][LAST_MOVE])


def test_a_thousand_nodes_take_the_fewest_moves_through_a_join_a_deletion_and_a_restart(cluster, controller):
    nodes = cluster.add_nodes(1000)
    cluster.add_schedulers(*"abcd")
    recorder = cluster.record()
    first = controller()
    eventually_equal(cluster.sizes, dict.fromkeys("abcd", 250), interval=0.5)
    assert recorder.counts() == Counter(nodes)

    recorder.clear()
    cluster.add_scheduler("e")
    eventually_equal(cluster.sizes, dict.fromkeys("abcde", 200), interval=0.5)
    moves = Counter((write.old_owner, write.new_owner) for write in recorder.writes())
    assert moves == {(source, "e"): 50 for source in "abcd"}

    recorder.clear()
    orphans = [name for name, owner in cluster.owners().items() if owner == "b"]
    cluster.delete_scheduler("b")
    eventually_equal(cluster.sizes, dict.fromkeys("acde", 250), interval=0.5)
    assert recorder.counts() == Counter(orphans)

    versions = cluster.resource_versions()
    assert first.terminate() == 0
    second = controller()
    eventually_equal(lambda: second.metric("shuffler_partition_target_nodes"), 1000)
    consistently(lambda: second.metric("workqueue_adds_total") == 0, duration=1)
    assert cluster.resource_versions() == versions


def test_nothing_moves_until_deleted_nodes_exceed_the_tolerance(cluster, controller):
    cluster.add_schedulers("a", "b")
    of_a = cluster.add_nodes(20, owner="a")
    cluster.add_nodes(20, owner="b")
    recorder = cluster.record()
    shuffler = controller("--tolerance=2", "--settle=200ms")

    cluster.delete_nodes(*of_a[:4])
    eventually_equal(lambda: shuffler.metric("shuffler_partition_target_nodes", scheduler="a"), 18)
    consistently(lambda: not recorder.writes(), duration=0.5)
    assert shuffler.metric("shuffler_imbalance_nodes") == 0

    cluster.delete_nodes(*of_a[4:6])
    eventually_equal(cluster.sizes, {"a": 17, "b": 17})
    assert len(recorder.writes()) == 3


def test_a_scheduler_recreated_within_the_settle_time_keeps_its_nodes(cluster, controller):
    for name in "ab":
        cluster.add_scheduler(name)
        cluster.add_nodes(5, owner=name)
    recorder = cluster.record()
    shuffler = controller(f"--settle={WINDOW}")
    eventually(lambda: shuffler.metric("shuffler_schedulers", state="active") == 2)
    # The wait at start-up is over, so only the deletion can hold the nodes.
    eventually_equal(lambda: shuffler.metric("shuffler_partition_target_nodes"), 10)

    cluster.delete_scheduler("a")
    eventually(lambda: shuffler.metric("shuffler_unowned_nodes") == 5)
    cluster.add_scheduler("a")
    new = cluster.add_nodes(1)  # It is placed only once the wait is over and a plan has been made.
    eventually(lambda: None not in cluster.sizes())
    consistently(lambda: recorder.counts() == Counter(new), duration=0.5)


def test_a_scheduler_being_deleted_drains_and_each_node_says_why_it_moved(cluster, controller):
    cluster.add_schedulers("a", "b")
    cluster.patch(f"{SCHEDULERS}/b", {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.add_nodes(3, owner="a")
    of_b = cluster.add_nodes(3, owner="b", annotations={"example.com/rack": "7"})
    before = cluster.get(f"{NODES}/{of_b[0]}")
    recorder = cluster.record()
    shuffler = controller()
    eventually(lambda: shuffler.metric("shuffler_schedulers", state="active") == 2)

    start = datetime.now(UTC).replace(microsecond=0)
    cluster.delete_scheduler("b")
    eventually_equal(cluster.sizes, {"a": 6})
    assert shuffler.metric("shuffler_schedulers", state="draining") == 1
    assert recorder.counts() == Counter(of_b)

    after = cluster.get(f"{NODES}/{of_b[0]}")
    move = last_move(after["metadata"])
    assert start <= datetime.fromisoformat(move.pop("time")) <= datetime.now(UTC)
    assert move == {"from": "b", "reason": "TooManyNodesInThisPartition", "cause": "b is Draining"}
    del after["metadata"]["annotations"][LAST_MOVE]
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"] | {OWNER: "a"}
    assert after["metadata"].get("labels") == before["metadata"].get("labels")
    assert (after["spec"], after["status"]) == (before["spec"], before["status"])


def test_the_rebalance_delay_holds_moves_for_fairness_but_not_orphans(cluster, controller):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(6, owner="a")
    orphans = cluster.add_nodes(2, owner="b")
    recorder = cluster.record()
    shuffler = controller("--rebalance-delay=1h")
    eventually_equal(lambda: shuffler.metric("shuffler_imbalance_nodes"), 2)

    cluster.add_scheduler("c")
    cluster.delete_scheduler("b")
    eventually_equal(cluster.sizes, {"a": 6, "c": 2})
    consistently(lambda: recorder.counts() == Counter(orphans), duration=1)
    assert shuffler.metric("shuffler_imbalance_nodes") == 2


def test_schedulers_that_join_within_the_rebalance_delay_share_one_plan(cluster, controller):
    cluster.add_scheduler("a")
    cluster.add_nodes(12, owner="a")
    recorder = cluster.record()
    shuffler = controller("--settle=100ms", f"--rebalance-delay={WINDOW}")

    cluster.add_scheduler("b")
    eventually_equal(lambda: shuffler.metric("shuffler_imbalance_nodes"), 6)
    cluster.add_scheduler("c")
    eventually_equal(cluster.sizes, dict.fromkeys("abc", 4))
    assert len(recorder.writes()) == 8
    assert shuffler.metric("shuffler_rebalances_total") == 1


def test_a_new_node_does_not_wait_behind_a_throttled_rebalance(cluster, controller):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(20, owner="a")
    recorder = cluster.record()
    shuffler = controller("--max-moves-per-second=0.001", "--concurrency=1")
    (first_move,) = eventually(recorder.writes)

    new = cluster.add_nodes(3)
    eventually(lambda: None not in cluster.sizes())
    assert recorder.counts() == Counter([first_move.name, *new])
    eventually(lambda: shuffler.metric("shuffler_imbalance_nodes") >= 9)
    assert last_move(cluster.metadata()[new[0]])["reason"] == "NoSchedulerName"


def test_a_dry_run_logs_each_write_but_makes_none_and_takes_no_lease(cluster, controller):
    cluster.add_schedulers("a", "b")
    kept = cluster.add_nodes(2, owner="a")
    cluster.add_cnr(kept[0], owner="b")
    unowned = cluster.add_nodes(2)
    versions = cluster.resource_versions()
    shuffler = controller("--dry-run", "--log-format=json")

    def would_write():
        lines = map(json.loads, shuffler.logs().splitlines())
        return {line["node"]: line["to"] for line in lines if line["message"] == "Would write"}

    eventually_equal(would_write, {kept[0]: "a", **dict.fromkeys(unowned, "b")})
    assert set(shuffler.metric_by("rest_client_requests_total", "method")) == {"GET"}
    assert shuffler.terminate() == 0
    assert cluster.resource_versions() == versions
    assert cluster.metadata(leases()) == {}
