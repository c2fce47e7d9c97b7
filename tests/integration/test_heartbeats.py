"""Only a scheduler that falls silent while others beat loses its nodes."""

from collections import Counter

import pytest

from tests.support.api import SCHEDULERS
from tests.support.waiting import consistently, eventually, eventually_equal

TIMEOUT = 4
HOUR = 3600


def states(shuffler):
    return {state: n for state, n in shuffler.metric_by("shuffler_schedulers", "state").items() if n}


def up(shuffler):
    return shuffler.metric_by("shuffler_scheduler_up", "scheduler")


@pytest.mark.parametrize("by_lease", [False, True], ids=["status", "lease"])
def test_silence_costs_a_scheduler_its_nodes_and_a_wrong_clock_does_not(cluster, controller, by_lease):
    cluster.add_beating_scheduler("ahead", by_lease=by_lease, offset=HOUR)
    cluster.add_beating_scheduler("behind", by_lease=by_lease, offset=-HOUR)
    heartbeat = cluster.add_beating_scheduler("quiet", by_lease=by_lease)
    nodes = {name: cluster.add_nodes(4, owner=name) for name in ("ahead", "behind", "quiet")}
    recorder = cluster.record()
    shuffler = controller(f"--scheduler-timeout={TIMEOUT}s")
    eventually_equal(lambda: states(shuffler), {"active": 3})

    heartbeat.stop()
    eventually(lambda: "quiet is Unknown" in shuffler.logs())
    eventually_equal(cluster.sizes, {"ahead": 6, "behind": 6})
    assert recorder.counts() == Counter(nodes["quiet"])
    for name in nodes["quiet"]:
        assert "quiet is Inactive" in cluster.metadata()[name]["annotations"]["nodeshuffler.io/last-move"]

    recorder.clear()
    heartbeat.resume()
    eventually_equal(cluster.sizes, dict.fromkeys(nodes, 4))
    assert [write.new_owner for write in recorder.writes()] == ["quiet"] * 4


def test_renewing_the_watches_does_not_restart_a_timeout(cluster, controller):
    """The defaults in small: watches end more often than the timeout, and only Leases ever change."""
    heartbeats = {name: cluster.add_beating_scheduler(name, by_lease=True) for name in "ab"}
    for name in heartbeats:
        cluster.add_nodes(2, owner=name)
    shuffler = controller("--scheduler-timeout=8s", "--watch-timeout=2.5s")
    eventually_equal(lambda: states(shuffler), {"active": 2})

    heartbeats["b"].stop()

    eventually_equal(cluster.sizes, {"a": 4}, timeout=40)
    assert up(shuffler) == {"a": 1, "b": 0}
    for name in "ba":  # Retired on purpose. Nobody can take the nodes of a, so it still counts.
        cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"weight": 0}})
    eventually_equal(lambda: states(shuffler), {"draining": 1, "inactive": 1})
    assert up(shuffler) == {"a": 1}


def test_nothing_moves_when_each_restarts_in_turn_or_all_fall_silent_and_return_one_by_one(
    cluster, controller
):
    heartbeats = [cluster.add_beating_scheduler(name, by_lease=name == "b") for name in "abc"]
    for name in "abc":
        cluster.add_nodes(4, owner=name)
    recorder = cluster.record()
    shuffler = controller(f"--scheduler-timeout={TIMEOUT}s", "--settle=100ms")
    eventually_equal(lambda: states(shuffler), {"active": 3})

    for name, heartbeat in zip("abc", heartbeats, strict=True):
        heartbeat.stop()
        eventually_equal(lambda: states(shuffler), {"active": 2, "unknown": 1}, interval=0.1)
        assert up(shuffler) == dict.fromkeys("abc", 1) | {name: 0}
        heartbeat.resume()
        eventually_equal(lambda: states(shuffler), {"active": 3})
    assert not recorder.writes()

    for heartbeat in heartbeats:
        heartbeat.stop()
    eventually_equal(lambda: states(shuffler), {"unknown": 3})
    consistently(lambda: states(shuffler) == {"unknown": 3}, duration=2.5 * TIMEOUT)  # Three in all.

    for back, heartbeat in enumerate(heartbeats, 1):
        heartbeat.resume()
        eventually_equal(lambda: shuffler.metric("shuffler_schedulers", state="active"), back)
        consistently(lambda: not recorder.writes(), duration=0.4)
