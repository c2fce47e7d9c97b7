"""How long pods wait for their binds, and how many the binder has refused."""

from asyncio import sleep

import pytest

from tests.simulation.loans.stage import grouped
from tests.support.pods import PODS, add_pod
from tests.support.waiting import eventually_equal

GATES = [{"name": "example.com/quota"}]
DENIED = 'running Bind plugin "DefaultBinder": admission webhook "{}" denied the request: no room'


def waits(group, scheduler):
    return [group.metric(f"pod_wait_seconds_{part}", scheduler=scheduler) for part in ("count", "sum")]


def bind(group, pods, node="a-0"):
    for pod in pods:
        group.patch_pod(pod, {"spec": {"nodeName": node}})


@grouped()
async def test_a_wait_runs_from_the_creation_or_the_lifting_of_gates_to_the_bind(group):
    group.members.idle |= {"a", "b"}
    await group.start(a=1, b=1)
    assert waits(group, "a") == waits(group, "b") == [0, 0]

    plain, [gated] = group.add_pods("a", cpu=1), group.add_pods("b", cpu=1, schedulingGates=GATES)
    await sleep(100)
    group.patch_pod(gated, {"spec": {"schedulingGates": None}})
    group.patch_pod(plain[0], {"metadata": {"labels": {"changed": "yes"}}})
    await sleep(7)
    bind(group, plain)
    bind(group, [gated], "b-0")
    group.patch_pod(gated, {"metadata": {"labels": {"changed": "yes"}}})
    await sleep(1)

    assert waits(group, "a") == pytest.approx([1, 107], abs=0.1)
    assert waits(group, "b") == pytest.approx([1, 7], abs=0.1)


@grouped()
async def test_a_pod_that_waited_before_the_leader_started_counts_from_its_creation(group):
    group.members.idle.add("a")
    group.set_up(a=1)
    pods = group.add_pods("a")
    await sleep(500)
    group.world.start()
    await sleep(100)
    bind(group, pods)
    await sleep(1)
    assert waits(group, "a") == pytest.approx([1, 600], abs=1.1)


@grouped()
async def test_only_binds_of_known_schedulers_count_and_a_series_goes_with_its_scheduler(group):
    group.members.idle |= {"a", "b"}
    await group.start(a=1, b=1)
    group.add_pods("a", cpu=1, nodeName="a-0")
    deleted = group.add_pods("a", cpu=1)
    others = group.add_pods("made-up", cpu=1) + group.add_pods("default-scheduler", cpu=1)
    await sleep(5)
    group.delete_pods(deleted)
    group.world.delete_scheduler("b")
    bind(group, others, "unmanaged")
    await sleep(1)

    assert [waits(group, name)[0] for name in ("a", "b", "made-up", "default-scheduler")] == [
        0,
        None,
        None,
        1,
    ]


def test_a_pod_is_refused_from_the_binders_denial_until_it_is_bound(cluster, controller):
    cluster.add_scheduler("a", group="a")
    cluster.add_node("node", owner="a")
    errors = {
        "refused": ("SchedulerError", DENIED.format("members.binder.nodeshuffler.io")),
        "other-webhook": ("SchedulerError", DENIED.format("policy.example.com")),
        "binder-away": ("SchedulerError", 'failed calling webhook "members.binder.nodeshuffler.io": EOF'),
        "other-reason": ("Other", DENIED.format("members.binder.nodeshuffler.io")),
    }
    for name, (reason, message) in errors.items():
        add_pod(cluster, name, "a", marked=False)
        condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        cluster.patch(f"{PODS}/{name}/status", {"status": {"conditions": [condition]}})
    leader = controller()

    def states():
        return {state: n for state, n in leader.metric_by("shuffler_pending_pods", "state").items() if n}

    eventually_equal(states, {"refused": 1, "queued": 3})
    cluster.create(f"{PODS}/refused/binding", {"metadata": {"name": "refused"}, "target": {"name": "node"}})
    eventually_equal(states, {"queued": 3})
    assert leader.metric("shuffler_pod_wait_seconds_count", scheduler="a") == 1
