"""The other tests' verdicts rest on these fixtures, so they must see what really happens."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cluster import NMNODES, NODES, SCHEDULERS, leases
from tests.support.waiting import consistently, eventually, eventually_equal


def test_the_recorder_counts_every_update_and_nothing_else(cluster):
    first, second, third = cluster.add_nodes(3, owner="a")
    recorder = cluster.record()
    cluster.add_nodes(1)
    cluster.delete_nodes(third)
    cluster.set_owner(first, "b")
    cluster.set_owner(first, "a")
    cluster.patch(f"{NODES}/{second}", {"metadata": {"labels": {"x": "y"}}})
    assert recorder.counts() == {first: 2, second: 1}
    assert recorder.moves() == [(first, "a", "b"), (first, "b", "a")]
    assert cluster.sizes() == {"a": 2, None: 1}
    recorder.clear()
    assert recorder.writes() == []


@pytest.mark.parametrize("by_lease", [False, True])
def test_a_heartbeat_stops_and_resumes_on_its_own_clock(cluster, by_lease):
    def last_beat():
        if by_lease:
            return datetime.fromisoformat(cluster.get(f"{leases()}/a")["spec"]["renewTime"])
        return datetime.fromisoformat(cluster.get(f"{SCHEDULERS}/a")["status"]["lastUpdateTime"])

    heartbeat = cluster.add_beating_scheduler("a", by_lease=by_lease, offset=3600, interval=0.05)
    heartbeat.stop()
    stopped = last_beat()
    assert stopped > datetime.now(UTC) + timedelta(minutes=55)
    consistently(lambda: last_beat() == stopped, duration=0.3)
    heartbeat.resume()
    resumed = last_beat()
    eventually(lambda: last_beat() > resumed > stopped)


def test_a_reset_undoes_what_a_test_did(cluster):
    (node,) = cluster.add_nodes(1)
    cluster.patch(f"{NODES}/{node}", {"metadata": {"finalizers": ["example.com/hold"]}})
    cluster.create(leases(), {"metadata": {"name": "left-over"}})
    cluster.remove_crd(NMNODES)
    cluster.install_scheduler_spec({"type": "object"})
    lease = {"namespace": "a", "name": "b"}
    assert cluster.add_scheduler("a", lease=lease)["spec"] == {}
    cluster.reset()
    assert [cluster.metadata(kind) for kind in (NODES, NMNODES, SCHEDULERS, leases())] == [{}] * 4
    assert cluster.add_scheduler("a", lease=lease)["spec"] == {"lease": lease}


def test_a_reset_leaves_no_object_of_any_kind(cluster):
    def stored():
        kinds = "namespaces,events,clusterroles,roles,serviceaccounts,priorityclasses,deployments,pods"
        listed = cluster.kubectl("get", kinds, "--all-namespaces", "--output=name")
        return sorted(listed.split()), cluster.metadata("/api/v1/namespaces")["default"]["labels"]

    def leave_things():
        cluster.create("/api/v1/namespaces", {"metadata": {"name": "team"}})
        cluster.patch("/api/v1/namespaces/default", {"metadata": {"labels": {"a": "b"}}})
        event = {"metadata": {"name": "e"}, "involvedObject": {"namespace": "team"}}
        cluster.create("/api/v1/namespaces/team/events", event)
        cluster.create(roles, {"metadata": {"name": "left-over"}})
        cluster.delete(f"{roles}/view")
        cluster.add_nodes(150)

    roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
    before = stored()
    for _ in range(2):
        leave_things()
        assert stored() != before
        cluster.reset()
        assert (stored(), cluster.owners()) == (before, {})


def test_a_wait_fails_when_its_condition_does_not_hold():
    with pytest.raises(AssertionError, match="still None"):
        eventually(lambda: None, timeout=0)
    with pytest.raises(AssertionError, match="1 == 2"):
        eventually_equal(lambda: 1, 2, timeout=0)
    with pytest.raises(AssertionError, match="no longer true"):
        consistently(iter([True, False]).__next__, duration=60, interval=0)
