"""Four real kube-schedulers in a group, and every pod sent to one of them.

A pod is retried only every 30 seconds, so the cases run side by side, each on 40 nodes of its own.
`python -m benchmarks loan-cases` times them one to a cluster.
"""

from contextlib import ExitStack

import pytest

from benchmarks.loan_cases import BORROWER, GROUP, MEMBERS, PODS, Case, cases, overcommitted
from shuffler.sandbox import node_body
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.workload import start_schedulers
from tests.loans.group import EVENTS
from tests.support.api import SCHEDULERS
from tests.support.waiting import eventually, eventually_equal

SLOWLY = {"timeout": 480, "interval": 2}


@pytest.fixture
async def members(cluster, group):
    with ExitStack() as stack:
        await start_schedulers(cluster.control_plane, stack, *MEMBERS)
        for member in MEMBERS:
            cluster.patch(f"{SCHEDULERS}/{member}", {"spec": {"group": GROUP}})
        yield


def case_of(name):
    return name.rpartition("-")[0]


@pytest.mark.timeout(1200)
@pytest.mark.usefixtures("members")
def test_each_pod_that_fits_the_cluster_is_bound_and_then_every_node_goes_home(cluster, controller, group):
    hopeless = Case("hopeless")
    hopeless.nodes = hopeless.nodes[::10]
    hopeless.submit(1, "32")
    played = [*cases(), hopeless]
    for case in played:
        for collection, body in case.objects():
            cluster.create(collection, body)
    homes = cluster.owners()
    flags = ("--no-leader-elect", "--loan-duration=1s")
    leader = controller(*flags)

    for case in played:
        for pod in case.pods:
            cluster.create(PODS, pod)
    eventually_equal(group.unbound, ["hopeless-00"], **SLOWLY)

    assert group.overcommitted() == []
    eventually(lambda: leader.metric("shuffler_pending_pods", scheduler=BORROWER, state="fits_nowhere") == 1)

    def cases_with_an_event():
        events = cluster.get(EVENTS, fieldSelector="reason=NodeLent,involvedObject.kind=Pod")["items"]
        return {case_of(event["involvedObject"]["name"]) for event in events}

    eventually_equal(cases_with_an_event, {case.name for case in cases()})

    # The next leader has only the annotations to tell it of the loans that are still out.
    leader.kill()
    controller(*flags)
    cluster.delete(PODS)
    eventually_equal(lambda: (group.loans(), group.stuck()), ({}, []), **SLOWLY)

    assert cluster.owners() == homes
    assert group.moved_without_a_loan(homes) == set()
    moves = group.moves()
    for node, owners in moves.items():
        assert set(owners) == {BORROWER, homes[node]}
    assert {group.last_reason(node) for node in moves} == {"LoanEnded"}
    moved = {case.name: [node for node in moves if case_of(node) == case.name] for case in played}
    assert moved["hopeless"] == []
    assert moved["one-node"] == ["one-node-17"]
    assert moved["local-volume"] == ["local-volume-27"]
    assert {homes[node] for node in moved["critical"]} == {MEMBERS[-1]}


@pytest.mark.parametrize(
    ("requests", "expected"),
    [
        ([{"cpu": "31"}, {"cpu": "500m"}], []),
        ([{"cpu": "31"}, {"cpu": "501m"}], ["node"]),
        ([{"memory": "124Gi"}, {"memory": "1Mi"}], ["node"]),
        ([{"example.com/gpu": "1"}], ["node"]),
        ([{}] * 111, ["node"]),
    ],
    ids=["full", "cpu", "memory", "a resource that it lacks", "pods"],
)
def test_the_judge_finds_an_overcommitted_node(requests, expected):
    pods = [{"spec": {"nodeName": "node", "containers": [{"resources": {"requests": r}}]}} for r in requests]

    assert overcommitted([node_body("node")], [*pods, pod_body("unbound", "a", 99)]) == expected
