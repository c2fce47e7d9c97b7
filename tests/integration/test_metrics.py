"""The metrics say what the API server holds."""

from tests.support.api import PARTITIONS
from tests.support.waiting import eventually_equal


def test_the_metrics_follow_the_cluster(cluster, controller):
    def expect(sizes):
        eventually_equal(cluster.sizes, sizes)
        for gauge in ("shuffler_partition_nodes", "shuffler_partition_target_nodes"):
            eventually_equal(lambda gauge=gauge: shuffler.metric_by(gauge, "scheduler"), sizes)
        states = {"active": len(sizes), "unknown": 0, "inactive": 0, "draining": 0}
        assert shuffler.metric_by("shuffler_schedulers", "state") == states
        for gauge in ("shuffler_unowned_nodes", "shuffler_imbalance_nodes", "workqueue_depth"):
            assert shuffler.metric(gauge) == 0, gauge
        eventually_equal(lambda: shuffler.metric_by("shuffler_moves_total", "result"), results())

    def results():
        return {"success": len(recorder.writes()), "conflict": 0, "error": 0}

    nodes = cluster.add_nodes(12)
    recorder = cluster.record()
    cluster.remove_crd(PARTITIONS)  # With this and no Lease, every PATCH is to a node.
    shuffler = controller("--no-leader-elect", "--leader-elect-namespace=absent")
    eventually_equal(lambda: shuffler.metric("shuffler_unowned_nodes"), 12)
    assert shuffler.metric("shuffler_moves_total") == 0
    assert shuffler.metric("shuffler_rebalances_total") == 0

    cluster.add_scheduler("a")
    expect({"a": 12})
    cluster.add_scheduler("b")
    expect({"a": 6, "b": 6})
    cluster.delete_scheduler("a")
    expect({"b": 12})

    by_reason = {reason: n for reason, n in shuffler.metric_by("shuffler_moves_total", "reason").items() if n}
    assert by_reason == {"NoSchedulerName": 12, "TooManyNodesInThisPartition": 6, "InactiveScheduler": 6}
    assert shuffler.metric("shuffler_rebalances_total") == 3
    assert shuffler.metric("shuffler_convergence_seconds_count") == 3
    assert shuffler.metric("rest_client_requests_total", method="PATCH", code="200") == 24
    assert not {value for sample in shuffler.metrics() for value in sample.labels.values()} & set(nodes)
