"""What Gödel's schedulers and dispatcher do to the objects that we share with them."""

import itertools
import math
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import PARTITIONS
from tests.support.cluster import SCHEDULERS, leases
from tests.support.waiting import consistently, eventually, eventually_equal

TIMEOUT = 4
FLAGS = (f"--scheduler-timeout={TIMEOUT}s", "--settle=100ms")


def count(shuffler, state):
    return shuffler.metric("shuffler_schedulers", state=state)


@pytest.mark.parametrize(
    ("flags", "before_first_beat"),
    [((), {"old": 3, "new": 3}), (("--require-heartbeat",), {"old": 6})],
    ids=["default", "require-heartbeat"],
)
def test_registering_and_then_beating_is_one_join_and_stopping_and_deleting_is_one_leave(
    cluster, controller, flags, before_first_beat
):
    cluster.add_beating_scheduler("old")
    cluster.add_nodes(6, owner="old")
    recorder = cluster.record()
    shuffler = controller("--settle=100ms", *flags)
    eventually_equal(lambda: count(shuffler, "active"), 1)

    cluster.add_scheduler("new")
    eventually(lambda: "new" in shuffler.metric_by("shuffler_partition_nodes", "scheduler"))
    eventually_equal(cluster.sizes, before_first_beat)
    consistently(lambda: cluster.sizes() == before_first_beat, duration=0.5)
    heartbeat = cluster.heartbeat("new")
    eventually_equal(cluster.sizes, {"old": 3, "new": 3})

    heartbeat.stop()
    cluster.delete_scheduler("new")
    eventually_equal(cluster.sizes, {"old": 6})
    assert [write.new_owner for write in recorder.writes()] == ["new"] * 3 + ["old"] * 3


def test_a_partition_follows_the_name_and_not_the_pod(cluster, controller):
    first_pod = cluster.add_beating_scheduler("stable")
    renamed = cluster.add_beating_scheduler("pod-x7k2p")
    cluster.add_nodes(4, owner="stable")
    lost = cluster.add_nodes(4, owner="pod-x7k2p")
    recorder = cluster.record()
    shuffler = controller(*FLAGS, "--require-heartbeat", "--rebalance-delay=30s")
    eventually_equal(lambda: count(shuffler, "active"), 2)

    cluster.heartbeat("stable", offset=-30)
    cluster.patch(f"{SCHEDULERS}/stable/status", {"status": {"currentHost": "second-pod"}})
    renamed.stop()
    eventually_equal(lambda: count(shuffler, "unknown"), 1, interval=0.1)
    first_pod.stop()
    cluster.add_beating_scheduler("pod-m9q4z")

    eventually_equal(lambda: count(shuffler, "inactive"), 1)
    eventually_equal(cluster.sizes, {"stable": 4, "pod-m9q4z": 4})
    assert recorder.counts() == dict.fromkeys(lost, 1)
    assert "stable is Unknown, last beat" not in shuffler.logs()
    assert "pod-x7k2p" in cluster.metadata(SCHEDULERS)


def test_nothing_moves_when_the_dispatcher_deletes_every_scheduler_after_an_outage(cluster, controller):
    sizes = {"a": 6, "b": 4, "c": 5}  # Within the tolerance, but an exact plan would move a node.
    heartbeats = [cluster.add_beating_scheduler(name) for name in sizes]
    for name, size in sizes.items():
        cluster.add_nodes(size, owner=name)
    recorder = cluster.record()
    shuffler = controller(*FLAGS, "--require-heartbeat", "--tolerance=2")
    eventually_equal(lambda: count(shuffler, "active"), 3)

    for heartbeat in heartbeats:
        heartbeat.stop()
    cluster.control_plane.kill_apiserver()
    cluster.control_plane.start_apiserver()
    eventually(lambda: all(f"{name} is Unknown, last beat" in shuffler.logs() for name in sizes))
    for name in sizes:
        cluster.delete_scheduler(name)
    eventually(lambda: shuffler.ready() and count(shuffler, "unknown") == 0)

    cluster.add_scheduler("c")
    cluster.delete_scheduler("c")  # The dispatcher got there before the first beat.
    for back, name in enumerate(sizes, 1):
        cluster.add_beating_scheduler(name)
        eventually_equal(lambda: count(shuffler, "active"), back)
        consistently(lambda: not recorder.writes(), duration=0.3)
    cluster.add_node("new")
    eventually(lambda: cluster.owners()["new"])
    assert recorder.writes() == [("new", None, "b")]


@pytest.mark.parametrize("wanted", [None, "a"], ids=["removes-owners", "prefers-one-scheduler"])
def test_it_backs_off_from_a_rival_that_keeps_rewriting_owners_and_says_so(cluster, controller, wanted):
    def rival():
        for name, owner in cluster.owners().items():
            if name in contested and owner != wanted:
                cluster.set_owner(name, wanted)
        return True

    cluster.add_schedulers("a", "b")
    contested = cluster.add_nodes(4)
    shuffler = controller("--settle=0", "--tolerance=0")
    eventually_equal(cluster.sizes, {"a": 2, "b": 2})
    recorder = cluster.record()

    start = time.monotonic()
    eventually(lambda: rival() and "keeps rewriting owners; backing off" in shuffler.logs(), interval=0.02)
    consistently(rival, duration=2, interval=0.02)
    cluster.add_node("uncontested")
    eventually(lambda: rival() and cluster.owners()["uncontested"], interval=0.02)

    ours = [write.name for write in recorder.writes() if write.new_owner != wanted]
    doublings = math.log2(1 + time.monotonic() - start)
    assert max(map(ours.count, contested)) <= 2 + doublings


def test_a_scheduler_that_the_dispatcher_keeps_deleting_gets_no_more_nodes_and_the_log_says_why(
    cluster, controller
):
    for name in "abcd":
        cluster.add_beating_scheduler(name, interval=600, offset=-150 * (name == "d"))
        cluster.add_nodes(10, owner=name)
    recorder = cluster.record()
    shuffler = controller("--scheduler-timeout=10m", "--settle=100ms", "--require-heartbeat")
    eventually_equal(lambda: count(shuffler, "active"), 4)

    def delete_and_register():
        cluster.delete_scheduler("d")
        eventually(lambda: "d" not in cluster.sizes() and "d" not in cluster.metadata(PARTITIONS))
        cluster.add_beating_scheduler("d", interval=600, offset=-150)
        eventually(lambda: "d" in cluster.metadata(PARTITIONS))

    delete_and_register()
    eventually_equal(cluster.sizes, dict.fromkeys("abcd", 10))
    for _ in range(3):
        delete_and_register()
        consistently(lambda: "d" not in cluster.sizes(), duration=0.5)
    assert len(recorder.moves()) == 30
    why = "it keeps coming and going, and must stay for 600s before it gets nodes again"
    assert why in shuffler.logs()
    eventually(lambda: why in cluster.kubectl("describe", "nodepartition", "d"))

    for name in "abc":
        cluster.delete_scheduler(name)
    eventually_equal(cluster.sizes, {"d": 40})


def test_nothing_moves_when_all_schedulers_are_deleted_with_their_crd_and_return_in_turn(cluster, controller):
    for name in "abcd":
        cluster.add_scheduler(name)
        cluster.add_nodes(5, owner=name)
    recorder = cluster.record()
    shuffler = controller("--settle=1s")
    eventually_equal(lambda: shuffler.metric("shuffler_partition_target_nodes"), 20)

    cluster.kubectl("delete", "crd", "schedulers.scheduling.godel.kubewharf.io")
    cluster.install_crd(SCHEDULERS)
    eventually_equal(lambda: count(shuffler, "active"), 0)
    for back, name in enumerate("abcd", 1):
        cluster.add_scheduler(name)
        eventually_equal(lambda: count(shuffler, "active"), back)
        cluster.add_node("probe")  # It is placed only once the return has been reviewed.
        eventually(lambda: cluster.owners()["probe"])
        cluster.delete_nodes("probe")
    assert cluster.sizes() == dict.fromkeys("abcd", 5)
    assert recorder.counts().keys() == {"probe"}


@pytest.mark.parametrize("by_lease", [False, True], ids=["status", "lease"])
def test_a_timeout_too_short_for_the_beats_gets_a_warning_that_names_both(cluster, controller, by_lease):
    """The beats are stamped 30 s apart, but sent without waiting."""
    if by_lease:
        cluster.create(leases(), {"metadata": {"name": "a"}, "spec": {"holderIdentity": "a"}})
    cluster.add_scheduler("a", **({"lease": {"namespace": "default", "name": "a"}} if by_lease else {}))
    shuffler = controller("--scheduler-timeout=12s")
    warning = "WARNING A scheduler beats too seldom.* scheduler=a interval=30s scheduler_timeout=12s"
    beats = itertools.count()

    def beat_and_look():
        stamp = f"{datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=30 * next(beats)):%FT%T.%fZ}"
        if by_lease:
            cluster.patch(f"{leases()}/a", {"spec": {"renewTime": stamp}})
        else:
            cluster.patch(f"{SCHEDULERS}/a/status", {"status": {"lastUpdateTime": stamp}})
        return re.search(warning, shuffler.logs())

    eventually(beat_and_look)
