"""Who takes part in loans: `Acknowledge` members, adopted names, and nobody outside a group."""

import signal
import sys
from contextlib import ExitStack

import pytest

from benchmarks.loan_cases import PODS
from shuffler.sandbox import Process
from tests.loans.group import QUICK
from tests.participant.test_example import EXAMPLE
from tests.support.api import SCHEDULERS
from tests.support.proxy import Proxy
from tests.support.waiting import consistently, eventually, eventually_equal

POD_STATE = {"pods", "persistentvolumeclaims", "persistentvolumes", "storageclasses"}


@pytest.fixture
def examples(cluster, group, tmp_path):
    """The example scheduler, as the members a and b. It binds pods, and marks none."""
    with ExitStack() as stack:
        processes = []
        for name in "ab":
            command = [sys.executable, EXAMPLE, name, f"--kubeconfig={cluster.kubeconfig}"]
            processes.append(Process(command, tmp_path / f"{name}.log"))
            stack.callback(processes[-1].kill)
        eventually_equal(lambda: set(cluster.metadata(SCHEDULERS)), {"a", "b"})
        for name in "ab":
            cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"group": "shards", "labelNodes": True}})
            group.add_nodes(name)
        yield processes


def test_acknowledge_members_lend_each_other_nodes_across_a_change_of_leader(
    cluster, controller, group, examples
):
    homes = cluster.owners()
    flags = (*QUICK, "--loan-duration=1s")
    leader = controller(*flags)
    for name in "ab":
        group.add_untried_pod(f"{name}-at-home", name, nodeSelector={"kubernetes.io/hostname": f"{name}-0"})
    eventually_equal(group.unbound, [])

    for process in examples:
        process.signal(signal.SIGSTOP)
    group.add_waiting_pod("a-away", "a", only_fits="b-1")
    group.add_waiting_pod("b-away", "b", only_fits="a-1")
    eventually_equal(lambda: [each["phase"] for each in group.handoffs().values()], ["Offered"] * 2)
    leader.kill()
    for process in examples:
        process.signal(signal.SIGCONT)
    controller(*flags)

    eventually_equal(group.unbound, [], interval=0.5)
    assert group.bound_by_another_than_the_owner() == []
    cluster.delete(PODS)
    eventually_equal(lambda: (group.loans(), group.stuck()), ({}, []), timeout=180, interval=1)
    assert group.moves() == {"a-1": ["b", "a"], "b-1": ["a", "b"]}
    assert group.moved_without_a_loan(homes) == set()


def test_an_adopted_names_pods_get_loans_and_a_drain_waits_for_them(cluster, controller, group):
    group.add_member("a", adopts=["retired-a"])
    group.add_member("b", adopts=["retired-b"])
    group.add_untried_pod("untried", "retired-b")
    group.add_waiting_pod("nobodys", "unknown", only_fits="b-0")
    group.add_waiting_pod("adopted", "retired-a", only_fits="b-1")

    controller(*QUICK, "--max-unavailable=100%")

    handoff = eventually(lambda: group.handoffs().get("b-1"))
    assert (handoff["to"], handoff["phase"], handoff["pod"]) == ("a", "Releasing", "default/adopted")
    consistently(lambda: not group.loans(), interval=0.5)
    group.bind("untried", "b-0")
    eventually_equal(group.loans, {"b-1": ("b", "a")})
    assert group.moves() == {"b-1": ["a"]}


def test_pods_are_read_only_while_a_group_exists(cluster, controller, group, tmp_path):
    def set_group(value):
        for name in "ab":
            cluster.patch(f"{SCHEDULERS}/{name}", {"spec": {"group": value}})

    def asked_for(since=0):
        return {call.resource for call in proxy.calls()[since:]}

    for name in "ab":
        group.add_member(name, group=None)
    group.add_waiting_pod("waiting", "a", only_fits="b-0")
    with Proxy(cluster.control_plane, tmp_path / "proxy.kubeconfig") as proxy:
        running = controller(*QUICK, kubeconfig=proxy.kubeconfig)
        eventually(lambda: cluster.balanced("a").get("status") == "True")
        consistently(lambda: not asked_for() & POD_STATE, duration=1)
        assert group.moves() == {}

        set_group("shards")
        eventually_equal(group.loans, {"b-0": ("b", "a")})
        assert asked_for() >= POD_STATE

        set_group(None)
        eventually_equal(group.moves, {"b-0": ["a", "b"]})
        eventually(lambda: running.metric("shuffler_loans_ready") is None)
        # The drain's last read may still be on its way, but a watch that was left open would come back.
        before = len(proxy.calls())
        proxy.disconnect()
        eventually(lambda: {"nodes", "schedulers"} <= asked_for(before))
        consistently(
            lambda: not POD_STATE & {c.resource for c in proxy.calls()[before:] if c.verb == "watch"}
        )
