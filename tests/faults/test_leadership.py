"""Of two replicas only one writes, whatever happens to the leader, its Lease or its clock."""

import asyncio
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

from maintainer import SchedulerState
from shuffler import NodeShuffler
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.settings import Settings
from tests.support.cluster import leases
from tests.support.proxy import hang
from tests.support.waiting import consistently, eventually, eventually_equal

DURATION, DEADLINE, RETRY = 5, 3, 1
TIMINGS = (
    f"--leader-elect-lease-duration={DURATION}s",
    f"--leader-elect-renew-deadline={DEADLINE}s",
    f"--leader-elect-retry-period={RETRY}s",
)


def lease(cluster):
    return cluster.get(f"{leases()}/node-shuffler")["spec"]


def lease_time(cluster, field):
    return datetime.fromisoformat(lease(cluster)[field]).timestamp()


def two_replicas(controller, flags, *leader_flags, **leader_options):
    leader = controller(*flags, *leader_flags, **leader_options)
    eventually(leader.is_leader)
    standby = controller(*flags)
    eventually(lambda: "Standing by" in standby.logs())
    return leader, standby


def node_writes(proxy):
    return proxy.calls(verb="patch", resource="nodes")


@contextmanager
def replica_with_clock(cluster, offset):
    """A replica in this process, whose wall clock is `offset` ahead and always shows a whole second."""
    settings = Settings(
        settle=0.1,
        leader_elect_lease_duration=DURATION,
        leader_elect_renew_deadline=DEADLINE,
        leader_elect_retry_period=RETRY,
    )
    started, stop = [], threading.Event()

    def clock():
        return (datetime.now(UTC) + offset).replace(microsecond=0)

    async def run():
        async with connect(str(cluster.kubeconfig)) as connection, asyncio.TaskGroup() as tasks:
            started.append(NodeShuffler(Client(connection), settings, clock=clock))
            task = tasks.create_task(started[0].run())
            await asyncio.to_thread(stop.wait)
            task.cancel()

    thread = threading.Thread(target=lambda: asyncio.run(run()), name="replica")
    thread.start()
    try:
        eventually(lambda: started and started[0].state.problem is None)
        # By this clock each scheduler is Unknown until its next beat, and would miss its share of new nodes.
        eventually_equal(lambda: set(started[0].state.states.values()), {SchedulerState.ACTIVE})
        yield
    finally:
        stop.set()
        thread.join()


def test_after_sigterm_the_writes_stop_and_the_standby_leads_within_a_retry_period(
    cluster, controller, proxy
):
    retry = 3
    flags = (
        "--leader-elect-lease-duration=60s",
        "--leader-elect-renew-deadline=30s",
        f"--leader-elect-retry-period={retry}s",
    )
    cluster.add_scheduler("a")
    cluster.add_nodes(40, owner="a")
    leader, standby = two_replicas(controller, flags, "--max-moves-per-second=2", kubeconfig=proxy.kubeconfig)
    cluster.add_scheduler("b")
    eventually(lambda: "b" in cluster.sizes())

    signalled = time.time()
    assert leader.terminate() == 0
    eventually(standby.is_leader)
    assert 0 < lease_time(cluster, "acquireTime") - signalled <= retry
    release = proxy.calls(resource="leases", when=lambda call: b'"holderIdentity":""' in call.body)[-1]
    assert node_writes(proxy)[-1].time < release.time
    eventually_equal(cluster.sizes, {"a": 20, "b": 20})

    assert standby.terminate() == 0
    assert lease(cluster)["holderIdentity"] == ""


def test_after_sigkill_the_standby_leads_within_a_lease_duration_and_two_retry_periods(cluster, controller):
    cluster.add_schedulers("a", "b")
    recorder = cluster.record()
    leader, standby = two_replicas(controller, TIMINGS)
    nodes = cluster.add_nodes(20)
    eventually_equal(lambda: leader.metric("shuffler_moves_total", result="success"), 20)
    assert standby.metric("shuffler_moves_total") == 0
    assert standby.metric("shuffler_partition_nodes") is None

    leader.kill()
    killed, renewed = time.time(), lease_time(cluster, "renewTime")
    nodes += cluster.add_nodes(4)
    eventually_equal(cluster.sizes, {"a": 12, "b": 12})
    assert renewed + DURATION <= lease_time(cluster, "acquireTime") <= killed + DURATION + 2 * RETRY
    assert standby.is_leader()
    assert recorder.counts() == Counter(nodes)


def test_a_leader_frozen_in_the_middle_of_a_rebalance_undoes_nothing_when_it_resumes(
    cluster, controller, proxy
):
    cluster.add_scheduler("a")
    cluster.add_nodes(40, owner="a")
    slowly = ("--max-moves-per-second=5", "--concurrency=2")
    leader, standby = two_replicas(controller, TIMINGS, *slowly, kubeconfig=proxy.kubeconfig)
    cluster.add_scheduler("b")
    eventually(lambda: "b" in cluster.sizes())
    in_flight = proxy.on(hang, verb="patch", resource="nodes")
    eventually_equal(lambda: len(in_flight.calls), 2)
    leader.signal(signal.SIGSTOP)

    # The successor rewrites every node, so each move that the frozen leader has in mind is a wrong one.
    cluster.add_schedulers("c", "d")
    for name in "ab":
        cluster.delete_scheduler(name)
    eventually_equal(cluster.sizes, {"c": 20, "d": 20})
    recorder, sent = cluster.record(), node_writes(proxy)

    in_flight.remove()
    leader.signal(signal.SIGCONT)
    eventually_equal(lambda: [call.status for call in in_flight.calls], [409, 409])
    eventually(lambda: "No longer the leader" in leader.logs() and leader.ready())
    consistently(lambda: node_writes(proxy) == sent, duration=RETRY)
    assert not recorder.writes()
    assert (leader.is_leader(), standby.is_leader()) == (False, True)


def test_a_leader_whose_lease_requests_hang_stops_writing_before_another_starts(cluster, controller, proxy):
    cluster.add_scheduler("a")
    cluster.add_nodes(80, owner="a")
    leader, standby = two_replicas(
        controller, TIMINGS, "--max-moves-per-second=4", kubeconfig=proxy.kubeconfig
    )
    cluster.add_scheduler("b")
    eventually(lambda: "b" in cluster.sizes())

    hanging = proxy.on(hang, resource="leases")
    eventually_equal(cluster.sizes, {"a": 40, "b": 40})
    last_write = node_writes(proxy)[-1].time
    last_renewal = proxy.calls(resource="leases", when=lambda call: call.body and call.status)[-1].time
    in_transit = 0.5
    assert hanging.calls[0].time < last_write < last_renewal + DEADLINE + in_transit
    assert last_write + time.time() - time.monotonic() < lease_time(cluster, "acquireTime")
    assert standby.metric("shuffler_moves_total", result="success") > 0

    hanging.remove()
    eventually(lambda: "Standing by" in leader.logs())
    assert (leader.is_leader(), standby.is_leader()) == (False, True)


def test_replicas_whose_clocks_are_an_hour_off_and_on_a_whole_second_take_turns_as_usual(cluster):
    hour = timedelta(hours=1)
    cluster.add_beating_scheduler("a")
    cluster.add_beating_scheduler("b", by_lease=True)
    for name in "ab":
        cluster.add_nodes(2, owner=name)
    recorder = cluster.record()

    with ExitStack() as behind, ExitStack() as ahead:
        behind.enter_context(replica_with_clock(cluster, -hour))
        nodes = cluster.add_nodes(2)
        eventually_equal(cluster.sizes, {"a": 3, "b": 3})
        assert lease(cluster)["renewTime"].endswith(".000000Z")

        # To this one the Lease looks two hours old.
        ahead.enter_context(replica_with_clock(cluster, hour))
        consistently(lambda: lease(cluster)["leaseTransitions"] == 0, duration=RETRY)

        behind.close()
        eventually(lambda: lease(cluster)["leaseTransitions"] == 1)
        nodes += cluster.add_nodes(2)
        eventually_equal(cluster.sizes, {"a": 4, "b": 4})
    assert recorder.counts() == Counter(nodes)
