"""Of two replicas only the leader writes, and the standby is ready to take over."""

from collections import Counter

from tests.support.cluster import leases
from tests.support.waiting import eventually, eventually_equal


def test_one_replica_writes_and_the_other_takes_over_when_it_is_killed(cluster, controller):
    def holder():
        return cluster.get(f"{leases()}/node-shuffler")["spec"]["holderIdentity"]

    cluster.add_schedulers("a", "b")
    recorder = cluster.record()
    replicas = [controller(wait=False), controller(wait=False)]
    for replica in replicas:
        replica.wait_until_ready()
    (leader,) = eventually(lambda: [replica for replica in replicas if replica.is_leader()])
    (standby,) = (replica for replica in replicas if replica is not leader)

    nodes = cluster.add_nodes(20)
    eventually_equal(cluster.sizes, {"a": 10, "b": 10})
    eventually_equal(lambda: leader.metric("shuffler_moves_total", result="success"), 20)
    assert standby.metric("shuffler_moves_total") == 0
    assert standby.metric("shuffler_partition_nodes") is None
    first_holder = holder()

    leader.kill()
    nodes += cluster.add_nodes(4)
    eventually_equal(cluster.sizes, {"a": 12, "b": 12})
    assert standby.is_leader()
    assert holder() not in (first_holder, "")
    assert recorder.counts() == Counter(nodes)

    assert standby.terminate() == 0
    assert holder() == ""
