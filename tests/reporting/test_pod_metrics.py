"""How long pods wait for their binds, by a watch that shows a bind as a deletion."""

from asyncio import sleep

import pytest

from shuffler.runtime.timing import now
from tests.reporting.groups import POD_PATH, add_pods, end_pod_watches, metric, patch_pod, start_group
from tests.simulation.world import simulated
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually_equal

GATES = [{"name": "example.com/quota"}]


def waits(world, scheduler):
    return [metric(world, f"pod_wait_seconds_{part}", scheduler=scheduler) for part in ("count", "sum")]


def bind(world, *pods):
    for pod in pods:
        patch_pod(world, pod, spec={"nodeName": "node-0"})


@simulated()
async def test_a_wait_runs_from_the_creation_or_the_lifting_of_gates_to_the_bind(world):
    await start_group(world)
    assert waits(world, "a") == waits(world, "b") == [0, 0]

    [plain], [gated] = add_pods(world, "a"), add_pods(world, "b", schedulingGates=GATES)
    await sleep(100)
    patch_pod(world, gated, spec={"schedulingGates": None})
    patch_pod(world, plain, metadata={"labels": {"changed": "yes"}})
    await sleep(7)
    bind(world, plain, gated)
    patch_pod(world, gated, metadata={"labels": {"changed": "yes"}})
    await sleep(1)

    assert waits(world, "a") == pytest.approx([1, 107], abs=0.1)
    assert waits(world, "b") == pytest.approx([1, 7], abs=0.1)


@simulated()
async def test_a_pod_that_waited_before_the_leader_started_counts_from_its_creation(world):
    pods = add_pods(world, "a")
    await sleep(500)
    await start_group(world)
    bind(world, *pods)
    await sleep(1)
    assert waits(world, "a") == pytest.approx([1, now() - 1], abs=1.1)


@simulated()
async def test_only_known_schedulers_have_a_series_and_it_goes_with_its_scheduler(world):
    await start_group(world)
    pods = [pod for name in ("a-9", "made-up", "default-scheduler") for pod in add_pods(world, name)]
    await sleep(5)
    world.delete_scheduler("b")
    bind(world, *pods)
    await sleep(1)

    counts = {name: waits(world, name)[0] for name in ("a", "a-9", "b", "made-up", "default-scheduler")}
    assert counts == {"a": 1, "a-9": None, "b": None, "made-up": None, "default-scheduler": 1}


@simulated()
async def test_a_pod_that_is_gone_from_the_next_list_is_not_taken_to_be_bound(world):
    await start_group(world)
    [gone, later] = add_pods(world, "a", 2)
    await sleep(1)
    end_pod_watches(world)
    world.api.delete(POD_PATH, gone)
    world.api.compact()
    await world.until(lambda: metric(world, "pending_pods", scheduler="a", state="queued") == 1)
    assert waits(world, "a")[0] == 0
    bind(world, later)
    await world.until(lambda: waits(world, "a")[0] == 1)


def test_the_real_watch_tells_a_bind_from_every_other_way_to_leave(cluster, controller):
    def queued():
        return leader.metric_by("shuffler_pending_pods", "state").get("queued")

    cluster.add_scheduler("a", group="a")
    leader = controller()
    eventually_equal(queued, 0)
    add_pod(cluster, "born-bound", "a", nodeName="node")
    add_pod(cluster, "finalized", "a", marked=False, metadata={"finalizers": ["example.com/wait"]})
    add_pod(cluster, "graceful", "a", marked=False, terminationGracePeriodSeconds=30)
    for name in ("bound", "bound-and-deleted", "forced", "evicted", "failed", "collected"):
        add_pod(cluster, name, "a", marked=False)
    eventually_equal(queued, 8)

    for name in ("bound", "bound-and-deleted"):
        cluster.create(f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": "node"}})
    cluster.patch(f"{PODS}/failed/status", {"status": {"phase": "Failed"}})
    for path in (
        "bound-and-deleted",
        "born-bound",
        "graceful",
        "forced?gracePeriodSeconds=0",
        "finalized",
        "failed",
    ):
        cluster.delete(f"{PODS}/{path}")
    cluster.patch(f"{PODS}/finalized", {"metadata": {"finalizers": None}})
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}}
    cluster.create(f"{PODS}/evicted/eviction", eviction)
    cluster.delete(f"{PODS}?fieldSelector=metadata.name=collected")
    eventually_equal(queued, 0)
    for name in ("last", "but-one"):  # Once these show, so has all that came before.
        add_pod(cluster, name, "a", marked=False)
    eventually_equal(queued, 2)

    assert leader.metric("shuffler_pod_wait_seconds_count", scheduler="a") == 2
