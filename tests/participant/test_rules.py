"""Each rule of `Acknowledge`, with the shipped RBAC. The test plays the controller."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import pytest

from shuffler.api import keys
from shuffler.participant import BindRefusedError, BindUnknownError, InputError, participate
from shuffler.sandbox.waiting import until
from tests.participant.conftest import PODS, add_pod, may_change
from tests.support.api import NODES, PARTITIONS, SCHEDULERS
from tests.support.proxy import answer, drop, hang, lose_reply
from tests.support.waiting import eventually


def publish(cluster, **status):
    cluster.patch(f"{PARTITIONS}/a/status", {"status": status})


def annotate(cluster, node, annotations):
    return cluster.patch(f"{NODES}/{node}", {"metadata": {"annotations": annotations}})["metadata"]


def hand_off(cluster, node, phase="Releasing", source="a", target="b"):
    handoff = json.dumps({"id": "h1", "from": source, "to": target, "phase": phase})
    return annotate(cluster, node, {keys.HANDOFF: handoff})["resourceVersion"]


def answers(cluster, node):
    return {k: v for k, v in cluster.metadata()[node]["annotations"].items() if k in keys.ANSWERS}


async def assert_held_back(cluster):
    """`idle` is asked for after `n`, so its answer shows that `n` has had its turn."""
    hand_off(cluster, "n")
    hand_off(cluster, "idle")
    await until(lambda: answers(cluster, "idle"))
    assert answers(cluster, "n") == {}


@pytest.fixture
def join(cluster, proxy):
    cluster.add_node("n", owner="a")
    cluster.add_node("idle", owner="a")
    add_pod(cluster, "p")
    partition = {"apiVersion": "nodeshuffler.io/v1alpha1", "kind": "NodePartition", "metadata": {"name": "a"}}
    cluster.create(PARTITIONS, partition)

    @asynccontextmanager
    async def join(timeout="2m", **options):
        publish(cluster, schedulerTimeout=timeout)
        async with participate("a", kubeconfig=str(proxy.kubeconfig), **options) as partition:
            [pod] = await partition.pending_pods()
            await until(lambda: {"n", "idle"} <= partition.nodes.keys())
            yield partition, pod

    return join


async def test_a_bind_in_flight_holds_back_released_and_no_other_starts(cluster, proxy, join):
    async with join() as (partition, pod):
        rule = proxy.on(hang, verb="create", resource="pods")
        bind = asyncio.create_task(partition.bind(pod, "n"))
        await until(lambda: rule.calls)
        await assert_held_back(cluster)
        with pytest.raises(BindRefusedError, match="not one that a may use"):
            await partition.bind(pod, "n")
        rule.remove()
        await bind
        await until(lambda: answers(cluster, "n") == {keys.RELEASED: "h1"})


@pytest.mark.parametrize("fault", [drop, answer(504)], ids=["dropped", "504"])
async def test_an_unknown_outcome_holds_back_released_though_the_pod_is_unbound(cluster, proxy, join, fault):
    async with join() as (partition, pod):
        proxy.on(fault, verb="create", resource="pods", times=1)
        refusals = proxy.on(answer(403), verb="create", resource="pods")
        with pytest.raises(BindUnknownError):
            await partition.bind(pod, "n")
        await until(lambda: refusals.calls)
        await assert_held_back(cluster)
        assert await partition.pending_pods() == []
        refusals.remove()
        await until(lambda: answers(cluster, "n"))
        assert cluster.get(f"{PODS}/p")["spec"]["nodeName"] == "n"


async def test_a_lost_reply_is_resolved_by_reading_the_pod(cluster, proxy, join):
    async with join() as (partition, pod):
        proxy.on(lose_reply, verb="create", resource="pods")
        with pytest.raises(BindUnknownError):
            await partition.bind(pod, "n")
        hand_off(cluster, "n")
        await until(lambda: answers(cluster, "n"))
        assert len(proxy.calls(verb="create", resource="pods")) == 1


async def test_a_cancelled_bind_holds_its_node_until_the_pod_is_gone(cluster, proxy, join):
    async with join() as (partition, pod):
        first = proxy.on(hang, verb="create", resource="pods", times=1)
        proxy.on(drop, verb="create", resource="pods")
        bind = asyncio.create_task(partition.bind(pod, "n"))
        await until(lambda: first.calls)
        bind.cancel()
        await assert_held_back(cluster)
        cluster.delete(f"{PODS}/p")
        await until(lambda: answers(cluster, "n"))
        add_pod(cluster, "p")
        first.remove()
        await until(lambda: first.calls[0].status)
        assert "nodeName" not in cluster.get(f"{PODS}/p")["spec"]


async def test_a_refused_bind_holds_nothing(proxy, join):
    async with join() as (partition, pod):
        proxy.on(answer(403), verb="create", resource="pods")
        with pytest.raises(BindRefusedError, match="403"):
            await partition.bind(pod, "n")
        assert partition.pods("n") == []


async def test_a_new_owner_reads_the_pods_before_it_uses_a_node(cluster, proxy, join):
    cluster.add_node("new", owner="b")
    async with join() as (partition, pod):
        hand_off(cluster, "new", "Offered", "b", "a")
        await until(lambda: answers(cluster, "new") == {keys.RESERVED: "h1"})
        add_pod(cluster, "late", "b", nodeName="new")
        rule = proxy.on(hang, verb="list", resource="pods")
        cluster.set_owner("new", "a")
        await until(lambda: rule.calls)
        with pytest.raises(BindRefusedError):
            await partition.bind(pod, "new")
        rule.remove()
        await until(lambda: "new" in partition.nodes)
        await partition.bind(pod, "new")
        assert {pod.name for pod in partition.pods("new")} == {"late", "p"}
        cluster.delete(f"{PODS}/late?gracePeriodSeconds=0")
        await partition.refresh("new")
        assert [pod.name for pod in partition.pods("new")] == ["p"]


async def test_an_offer_can_be_refused(cluster, join):
    cluster.add_node("new", owner="b")
    async with join(accept=lambda node: node.name != "new"):
        hand_off(cluster, "new", "Offered", "b", "a")
        await until(lambda: answers(cluster, "new") == {keys.REFUSED: "h1"})


async def test_an_abort_gives_the_node_back_and_voids_a_late_answer(cluster, proxy, join):
    async with join() as (partition, pod):
        rule = proxy.on(hang, verb="patch", resource="nodes")
        version = hand_off(cluster, "n")
        await until(lambda: rule.calls)
        assert json.loads(rule.calls[0].body)["metadata"]["resourceVersion"] == version
        assert "n" not in partition.nodes
        annotate(cluster, "n", {keys.HANDOFF: None})
        rule.remove()
        await until(lambda: "n" in partition.nodes)
        await partition.bind(pod, "n")
        assert (rule.calls[0].status, answers(cluster, "n")) == (409, {})


async def test_an_answer_that_conflicts_is_given_again(cluster, proxy, join):
    async with join():
        rule = proxy.on(hang, verb="patch", resource="nodes")
        hand_off(cluster, "n")
        await until(lambda: rule.calls)
        annotate(cluster, "n", {keys.RELEASED: "another"})
        rule.remove()
        await until(lambda: answers(cluster, "n") == {keys.RELEASED: "h1"})


async def test_binding_stops_with_the_beats_and_resumes_only_after_a_list(cluster, proxy, join):
    proxy.on(lambda call: call.forward(lambda line: []), verb="watch", resource="nodes")
    async with join("3s") as (partition, pod):
        beats = proxy.on(drop, verb="patch", resource="schedulers")
        time.sleep(1.5)  # noqa: ASYNC251  A frozen process: no task of the library gets to notice.
        with pytest.raises(BindRefusedError, match="no heartbeat"):
            await partition.bind(pod, "n")
        cluster.set_owner("n", "b")
        lists = proxy.on(hang, verb="list", resource="nodes")
        beats.remove()
        await until(lambda: lists.calls)
        assert partition.nodes == {}
        lists.remove()
        await until(lambda: partition.nodes.keys() == {"idle"})


async def test_binding_stops_while_the_scheduler_is_gone_or_inactive(cluster, join):
    async with join() as (partition, pod):
        publish(cluster, state="Inactive")
        await until(lambda: "Inactive" in (partition.problem or ""))
        publish(cluster, state="Active")
        await until(lambda: partition.nodes)
        cluster.delete_scheduler("a")
        await until(lambda: not partition.nodes)
        with pytest.raises(BindRefusedError, match="gone"):
            await partition.bind(pod, "n")
        cluster.add_scheduler("a", handoff="Acknowledge")
        publish(cluster, schedulerTimeout="20s")
        await until(lambda: partition.nodes)


async def test_a_restart_waits_out_the_binds_of_the_process_before(cluster, proxy, join):
    cluster.add_scheduler("a", weight=3)
    started = time.monotonic()
    async with join("4s"):
        hand_off(cluster, "n")
        await until(lambda: answers(cluster, "n"))
    assert proxy.calls(verb="patch", resource="nodes")[0].time >= started + 2
    assert cluster.get(f"{SCHEDULERS}/a")["spec"] == {"weight": 3, "handoff": "Acknowledge"}


async def test_an_error_in_the_block_comes_out_as_it_is(join):
    with pytest.raises(KeyError):
        async with join():
            raise KeyError


@pytest.mark.parametrize(
    ("name", "spec", "cause"),
    [
        ("No Name", {}, "metadata.name"),
        ("a", {"weight": -1}, "weight"),
        ("a", {"handoff": "Drain"}, "handoff"),
    ],
)
async def test_bad_input_names_its_cause(proxy, name, spec, cause):
    with pytest.raises(InputError, match=cause):
        await participate(name, spec=spec, kubeconfig=str(proxy.kubeconfig)).__aenter__()


def test_the_policy_allows_the_three_answers_and_nothing_else(cluster, token):
    cluster.add_node("n", owner="a", annotations={keys.RESERVED: "h0", keys.LOAN: "{}"})
    eventually(lambda: not may_change(cluster, token, "n", {"spec": {"unschedulable": True}}))
    for key in keys.ANSWERS:
        assert may_change(cluster, token, "n", {"metadata": {"annotations": {key: "h1"}}})
    for metadata in (
        *({"annotations": {key: "b"}} for key in (*keys.WRITTEN_ANNOTATIONS, keys.PIN)),
        *({"annotations": {key: None}} for key in (keys.OWNER, keys.LOAN, keys.RESERVED)),
        {"labels": {keys.LABEL: "a"}},
        {"labels": None},
        {"finalizers": ["example.com/hold"]},
    ):
        assert not may_change(cluster, token, "n", {"metadata": metadata}), metadata
