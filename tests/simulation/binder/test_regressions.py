"""Faults of the binder that need several things to meet, each as a script."""

import asyncio

import pytest

from shuffler.admission.binder import judge
from shuffler.admission.binder.verdict import Result
from shuffler.runtime.timing import now
from shuffler.settings import Settings
from tests.simulation.binder.cluster import Cluster, Request
from tests.simulation.binder.pods import HOST, ZONE, Pod
from tests.simulation.network import Faults

STALLED = Faults(silent_watch=1, only="/pods")
APART = {"app": "store", "avoids": ("store", ZONE)}


def play(script):
    """Runs `script(cluster, leader, standby)`."""

    async def start(cluster):
        cluster.add_nodes("a1", "a2")
        leader = cluster.start()
        await asyncio.sleep(2)
        standby = cluster.start()
        await asyncio.sleep(2)
        await script(cluster, leader, standby)

    Cluster(Settings()).run(start)


async def bind(cluster, replica, pod, node, *, lands=True):
    request = Request(pod, node, now())
    if await cluster.review(request, cluster.present[pod], replica) and lands:
        cluster.land(request)
    return request.verdict and request.verdict.result


async def stall_watch(cluster, replica):
    """A watch that is opened afterwards works."""
    replica.link.faults = STALLED
    cluster.delete_pod(cluster.add_pod(Pod("passing", "b")))
    await asyncio.sleep(0.1)
    replica.link.faults = Faults()


async def hand_over(cluster, leader, standby):
    leader.terminate()
    await cluster.until(standby.binder.term, within=2, period=0.01)


@pytest.mark.parametrize(
    ("kind", "node", "result"),
    [
        ({"cpu": 3}, "a1", Result.REQUESTS),
        (APART, "a2", Result.ANTI_AFFINITY),
        ({"claim": "data"}, "a2", Result.CLAIM),
    ],
)
def test_a_new_leader_whose_watch_has_stalled_knows_what_the_last_one_admitted(kind, node, result):
    async def script(cluster, leader, standby):
        await stall_watch(cluster, standby)
        first, second = (
            cluster.add_pod(Pod("first", "b", **kind)),
            cluster.add_pod(Pod("second", "c", **kind)),
        )
        assert await bind(cluster, leader, first, "a1") is Result.ADMITTED
        await hand_over(cluster, leader, standby)
        assert await bind(cluster, standby, second, node) is result

    play(script)


def test_a_new_leader_whose_watch_has_stalled_does_not_count_a_pod_that_came_and_went():
    async def script(cluster, leader, standby):
        await stall_watch(cluster, standby)
        first, second = (cluster.add_pod(Pod(name, name, **APART)) for name in "bc")
        await bind(cluster, leader, first, "a1")
        cluster.delete_pod(first)
        await hand_over(cluster, leader, standby)
        assert await bind(cluster, standby, second, "a2") is Result.ADMITTED

    play(script)


@pytest.mark.parametrize(
    ("kind", "result"), [(APART, Result.ANTI_AFFINITY), ({"claim": "data"}, Result.CLAIM)]
)
def test_a_leader_that_has_just_started_counts_what_was_bound_just_before(kind, result):
    async def script(cluster, leader, standby):
        standby.stop()
        first, second = (cluster.add_pod(Pod(name, name, **kind)) for name in "bc")
        await bind(cluster, leader, first, "a1")
        await hand_over(cluster, leader, successor := cluster.start())
        assert await bind(cluster, successor, second, "a2") is result

    play(script)


def test_a_leader_lets_an_admitted_bind_land_before_it_hands_over():
    async def script(cluster, leader, standby):
        slow, other = (cluster.add_pod(Pod(name, name, cpu=3)) for name in "bc")
        await bind(cluster, leader, slow, "a1", lands=False)
        leader.terminate()
        await asyncio.sleep(2)
        assert await bind(cluster, standby, other, "a1") is Result.NO_LEADER
        cluster.land(Request(slow, "a1", now()))
        await cluster.until(standby.binder.term, within=2, period=0.01)
        assert await bind(cluster, standby, other, "a1") is Result.REQUESTS

    play(script)


def test_a_pod_without_rules_does_not_wait_for_a_new_leader_to_read_ahead():
    async def script(cluster, leader, standby):
        await hand_over(cluster, leader, standby)
        began = now()
        assert await bind(cluster, standby, cluster.add_pod(Pod("plain", "b")), "a1") is Result.ADMITTED
        assert now() - began < 0.5

    play(script)


def test_a_slow_retry_counts_a_rival_that_landed_just_after_the_refusal():
    async def script(cluster, leader, _):
        await bind(cluster, leader, cluster.add_pod(Pod("large", "b", cpu=4)), "a1")
        slow, rival = (cluster.add_pod(Pod(name, name, claim="data")) for name in "cb")
        await asyncio.sleep(5)
        assert await bind(cluster, leader, slow, "a1") is Result.REQUESTS
        assert await bind(cluster, leader, rival, "a2") is Result.ADMITTED
        await asyncio.sleep(4)  # It chooses again after 1 s, on a view that is 2 s old, and waits at Permit.
        assert await bind(cluster, leader, slow, "a2") is Result.CLAIM

    play(script)


def test_a_bind_that_a_standby_passes_on_twice_is_refused_twice():
    async def script(cluster, leader, _):
        slow, rival = (cluster.add_pod(Pod(name, name, claim="data")) for name in "cb")
        await bind(cluster, leader, rival, "a2")
        await asyncio.sleep(4)
        assert [await bind(cluster, leader, slow, "a1") for _ in range(2)] == [Result.CLAIM] * 2

    play(script)


def test_a_leader_whose_term_ends_while_it_reads_gives_no_verdict():
    async def script(cluster, leader, standby):
        pod = cluster.add_pod(Pod("pod", "b"))
        request = Request(pod, "a1", now())
        leader.link.faults = Faults(lost_request=1, only="/leases")
        await asyncio.sleep(leader.binder.election.leading_until - now() - 0.006)
        assert leader.binder.term()
        assert not await cluster.review(request, cluster.present[pod], leader)
        assert request.judged_by is None

    play(script)


@pytest.mark.parametrize("idle_after", [0, 0.5])
def test_a_leader_that_was_frozen_counts_what_was_bound_without_it(idle_after):
    async def script(cluster, leader, _):
        await bind(cluster, leader, cluster.add_pod(Pod("earlier", "b")), "a2")
        first, second = (cluster.add_pod(Pod(name, name, cpu=3)) for name in "ab")
        await asyncio.sleep(1)
        await stall_watch(cluster, leader)
        leader.freeze()
        await asyncio.sleep(2.5)  # Then a standby gives up on it, and admits a first member's bind.
        cluster.land(Request(first, "a1", now()))
        leader.thaw()
        await asyncio.sleep(idle_after)
        assert await bind(cluster, leader, second, "a1") is Result.REQUESTS

    play(script)


def test_a_leader_that_cannot_read_in_time_refuses_a_member_and_says_why():
    async def script(cluster, leader, _):
        leader.link.faults = Faults(silent_watch=1, busy=1, busy_statuses=(429,), only="/pods")
        pod = cluster.add_pod(Pod("pod", "b"))
        request = Request(pod, "a1", now())
        assert not await cluster.review(request, cluster.present[pod], leader)
        assert "cannot read from the API server: timed out" in request.verdict.reason

    play(script)


def test_the_room_of_a_bind_that_failed_is_free_once_its_request_must_have_ended():
    async def script(cluster, leader, _):
        failed, other = (cluster.add_pod(Pod(name, name, cpu=3)) for name in "bc")
        await bind(cluster, leader, failed, "a1", lands=False)
        await asyncio.sleep(33)
        assert await bind(cluster, leader, other, "a1") is Result.REQUESTS
        await asyncio.sleep(3)
        assert await bind(cluster, leader, other, "a1") is Result.ADMITTED

    play(script)


def test_a_new_leader_removes_the_taint_of_one_that_crashed():
    async def script(cluster, leader, _):
        nominated = cluster.add_pod(Pod("nominated", "b", cpu=4, priority=10))
        cluster.nominate(nominated, "a1")
        await asyncio.sleep(1)
        assert await bind(cluster, leader, cluster.add_pod(Pod("small", "c")), "a1") is Result.HELD
        await cluster.until(lambda: cluster.tainted() == ["a1"], within=1)
        leader.stop()
        cluster.delete_pod(nominated)
        await cluster.until(lambda: not cluster.tainted(), within=20)

    play(script)


@pytest.mark.parametrize(
    ("rivals_cpu", "results"),
    [(4, (Result.REQUESTS, Result.SPREAD)), (1, (Result.ADMITTED, Result.ADMITTED))],
)
def test_a_bind_whose_spread_counts_on_a_sibling_shares_its_fate_though_it_comes_first(rivals_cpu, results):
    async def script(cluster, leader, _):
        rival = cluster.add_pod(Pod("rival", "c", cpu=rivals_cpu))
        first, second, third = (cluster.add_pod(Pod(name, "b", app="web", spreads_by=HOST)) for name in "xyz")
        await bind(cluster, leader, rival, "a2")
        await bind(cluster, leader, first, "a1")
        overtaking = asyncio.create_task(bind(cluster, leader, third, "a1"))
        await asyncio.sleep(0.3)
        assert (await bind(cluster, leader, second, "a2"), await overtaking) == results

    play(script)


def test_many_binds_that_wait_for_a_sibling_do_not_each_count_the_spread_at_every_poll(monkeypatch):
    counts, overtakes = [], judge.overtakes
    monkeypatch.setattr(judge, "overtakes", lambda attempt: counts.append(attempt) or overtakes(attempt))

    async def script(cluster, leader, _):
        first, *rest = (cluster.add_pod(Pod(f"p{n}", "b", app="web", spreads_by=HOST)) for n in range(201))
        await bind(cluster, leader, first, "a1")
        await asyncio.gather(*(bind(cluster, leader, pod, "a1") for pod in rest))
        assert len(rest) <= len(counts) <= 3 * len(rest)

    play(script)
