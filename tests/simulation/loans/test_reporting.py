"""What NodePartitions, metrics and Events say of loans."""

from asyncio import sleep

from tests.simulation.loans.promises import SWEEP
from tests.simulation.loans.room import within
from tests.simulation.loans.stage import GROUP, NAMESPACE, grouped
from tests.simulation.world import PARTITIONS

COUNTS = ("nodes", "targetNodes", "lentNodes", "borrowedNodes", "pendingPods", "unschedulablePods")
STATES = ("queued", "waiting_for_loan", "fits_nowhere", "orphaned")
RESULTS = ("bound", "failed", "unused", "aborted")


def counts(group, name):
    return [group.status(name).get(field) for field in COUNTS]


def pending(group, name):
    return [group.metric("pending_pods", scheduler=name, state=state) for state in STATES]


def results(group):
    return [group.metric("loans_total", result=result) for result in RESULTS]


@grouped(loan_duration=60)
async def test_a_loan_shows_from_the_mark_until_the_return(group):
    await group.start_full(a=1, b=2)
    await sleep(5)
    assert (counts(group, "a"), pending(group, "a")) == ([1, 1, 0, 0, 0, 0], [0, 0, 0, 0])
    assert results(group) == [0, 0, 0, 0]

    group.add_pods("a", 2, cpu=5)
    served = await group.add_marked("a")
    group.add_pods("a", schedulingGates=[{"name": "example.com/quota"}])
    untried = group.add_pods("a", 4)
    await sleep(10)
    assert (counts(group, "a"), counts(group, "b")) == ([2, 1, 0, 1, 7, 3], [1, 2, 1, 0, 0, 0])
    assert pending(group, "a") == [4, 1, 2, 0]
    assert group.metric("loaned_nodes", scheduler="a", direction="borrowed") == 1
    assert group.metric("loaned_nodes", scheduler="b", direction="lent") == 1
    assert 5 <= group.metric("longest_loan_wait_seconds", scheduler="a") <= 12

    group.delete_pods(untried)
    group.members.idle.clear()
    await group.bound(served)
    await group.no_loans(within=70)
    await sleep(2)
    assert (counts(group, "a"), counts(group, "b")) == ([1, 1, 0, 0, 2, 2], [2, 2, 0, 0, 0, 0])
    assert (results(group), group.metric("loan_wait_seconds_count")) == ([1, 0, 0, 0], 1)
    assert 10 <= group.metric("loan_wait_seconds_sum") <= 42
    assert group.metric("longest_loan_wait_seconds", scheduler="a") == 0


@grouped(loan_duration=60)
async def test_loans_and_returns_never_make_a_partition_unbalanced(group):
    await group.start_full(a=1, b=4)
    since = group.api.version
    await group.bound(group.add_pods("a", 4))
    await group.no_loans(within=100)
    written = [write.after["status"] for write in group.world.writes(since, [PARTITIONS])]
    assert group.balance_shown(since) == {"True"}
    assert {status["targetNodes"] for status in written} == {1, 4}
    assert (group.metric("rebalances_total"), group.metric("convergence_seconds_count")) == (0, 0)


@grouped()
async def test_a_loan_whose_pod_is_deleted_counts_as_unused(group):
    await group.start_full(a=1, b=1)
    pods = await group.add_marked("a")
    await group.lent()
    await sleep(1)
    group.delete_pods(pods)
    await sleep(SWEEP + 5)
    assert (results(group), group.metric("loan_wait_seconds_count")) == ([0, 0, 1, 0], 0)


@grouped()
async def test_each_pod_that_a_node_is_lent_for_gets_an_event_in_its_namespace(group):
    await group.start_full(a=1, b=1)
    pods = group.add_pods("a", 2, cpu=2)
    await group.bound(pods)
    events = list(group.api.objects[within("/api/v1/events", NAMESPACE)].values())
    subjects = [event["involvedObject"] for event in events]
    assert sorted(f"{each['namespace']}/{each['name']}" for each in subjects) == pods
    assert all(each["kind"] == "Pod" and each["uid"] for each in subjects)
    assert all(event["reason"] == "NodeLent" and "b-0" in event["message"] for event in events)


@grouped(scheduler_timeout=20)
async def test_the_pods_of_a_dead_member_are_orphaned_until_its_name_is_adopted(group):
    await group.start(a=1, b=1)
    group.world.silent.add("b")
    pods = group.add_pods("b", 2, cpu=1)
    await sleep(30)
    assert pending(group, "b") == [0, 0, 0, 2]
    group.world.set_spec("a", adopts=["b"])
    group.members.idle.add("a")
    await sleep(5)
    assert (pending(group, "a"), pending(group, "b")[3] or 0) == ([2, 0, 0, 0], 0)
    group.members.idle.clear()
    await group.bound(pods)


@grouped()
async def test_the_fields_and_metrics_of_a_group_are_absent_outside_one(group):
    await group.start(a=1, b=1)
    group.world.set_spec("b", group=None)
    await sleep(5)
    assert (counts(group, "b"), group.loans_ready("b")) == ([1, 1, None, None, None, None], None)
    assert (pending(group, "b"), group.metric("loans_ready")) == ([None] * 4, 1)
    group.world.set_spec("a", group=None)
    await sleep(5)
    assert (counts(group, "a"), group.metric("loans_ready")) == (counts(group, "b"), None)
    group.world.set_spec("a", group=GROUP)
    await sleep(10)
    assert (counts(group, "a"), group.loans_ready("a")) == ([1, 1, 0, 0, 0, 0], ("True", "Watching"))
