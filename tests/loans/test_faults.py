"""Whoever dies or pauses while a node is lent, or about to be, no node is left stuck."""

import json

from click.testing import CliRunner

from benchmarks.loan_cases import LOAN
from shuffler.api.keys import LABEL
from shuffler.cli import main
from tests.loans.group import QUICK
from tests.support.api import NODES
from tests.support.waiting import consistently, eventually, eventually_equal

MORTAL = (*QUICK, "--scheduler-timeout=6s")  # A member that has never beaten does not time out.
EXPIRED = {
    "home": "b",
    "pod": "default/gone",
    "since": "2020-01-01T00:00:00Z",
    "until": "2020-01-01T00:05:00Z",
}


def lend_one_and_begin_another(group, lender):
    """Member a has borrowed b-0, and `lender`-1 drains for as long as the pod `untried` is there."""
    group.add_waiting_pod("first", "a", only_fits="b-0")
    eventually_equal(group.loans, {"b-0": ("b", "a")})
    group.bind("first", "b-0")
    group.add_untried_pod("untried", lender)
    group.add_waiting_pod("second", "a", only_fits=f"{lender}-1")
    return eventually(lambda: group.handoffs().get(f"{lender}-1"))


def test_a_new_leader_keeps_a_loan_and_starts_an_unfinished_one_afresh(cluster, controller, group):
    for name in "ab":
        group.add_member(name)
    homes = cluster.owners()
    leader = controller(*QUICK, "--leader-elect")
    unfinished = lend_one_and_begin_another(group, "b")
    assert unfinished["pod"] == "default/second"
    loan = cluster.metadata()["b-0"]["annotations"][LOAN]

    leader.kill()
    controller(*QUICK, "--leader-elect")

    eventually(lambda: group.handoffs().get("b-1", unfinished)["id"] != unfinished["id"])
    assert group.moves() == {"b-0": ["a"]}
    group.delete_pod("untried")
    eventually_equal(group.loans, {"b-0": ("b", "a"), "b-1": ("b", "a")})
    assert group.stuck() == []
    assert group.moves() == {"b-0": ["a"], "b-1": ["a"]}
    assert group.moved_without_a_loan(homes) == set()
    assert cluster.metadata()["b-0"]["annotations"][LOAN] == loan


def test_when_the_borrower_dies_its_loans_go_home_and_an_unfinished_one_is_dropped(
    cluster, controller, group
):
    for name in "abc":
        group.add_member(name)
    borrower = cluster.heartbeat("a")
    controller(*MORTAL)
    lend_one_and_begin_another(group, "c")

    borrower.stop()

    eventually_equal(lambda: (cluster.sizes(), group.loans(), group.stuck()), ({"b": 3, "c": 3}, {}, []))
    moves = group.moves()
    assert moves.keys() == {"a-0", "a-1", "b-0"}
    assert moves["b-0"] == ["a", "b"]
    assert group.last_reason("b-0") == "InactiveScheduler"


def test_when_the_lender_dies_its_loan_is_forgotten_and_a_waiting_pod_gets_its_node(
    cluster, controller, group
):
    for name in "abc":
        group.add_member(name)
    lender = cluster.heartbeat("b")
    controller(*MORTAL)
    lend_one_and_begin_another(group, "b")

    lender.stop()

    def settled():
        loans, owners = group.loans(), cluster.owners()
        homes = sorted(loans[node][0] if node in loans else owner for node, owner in owners.items())
        return homes, owners["b-1"], group.stuck()

    eventually_equal(settled, ([*"aaaccc"], "a", []))
    assert group.moves().keys() == {"b-0", "b-1"}


def test_a_pause_stops_loans_and_returns(cluster, controller, group):
    def shuffler(command):
        result = CliRunner().invoke(main, [command, f"--kubeconfig={cluster.kubeconfig}"])
        assert result.exit_code == 0, result.output

    for name, nodes in (("a", 2), ("b", 1), ("c", 2)):
        group.add_member(name, nodes)
    cluster.add_node("lent", owner="a", labels={LABEL: "a"}, annotations={LOAN: json.dumps(EXPIRED)})
    group.add_untried_pod("untried", "c")
    group.add_waiting_pod("waiting", "a", only_fits="c-0")

    shuffler("pause")
    running = controller(*QUICK)
    eventually(lambda: running.metric("shuffler_loans_ready") == 1)
    consistently(lambda: not group.journal.writes(), duration=1.5, interval=0.5)

    shuffler("resume")
    eventually_equal(lambda: (group.moves(), list(group.handoffs())), ({"lent": ["b"]}, ["c-0"]), timeout=120)

    shuffler("pause")
    eventually_equal(group.stuck, [])
    group.delete_pod("untried")
    consistently(lambda: not group.handoffs() and not group.loans(), duration=1.5, interval=0.5)

    shuffler("resume")
    eventually_equal(group.loans, {"c-0": ("c", "a")})
    assert group.moves() == {"lent": ["b"], "c-0": ["a"]}
    assert group.stuck() == []


def test_garbage_in_the_annotation_is_no_loan(cluster, controller, group):
    garbage = [
        "",
        "b",
        "[]",
        "[" * 10_000,
        json.dumps(EXPIRED)[:-1],
        json.dumps({"home": "b"}),
        json.dumps({**EXPIRED, "home": ["b"]}),
        json.dumps({**EXPIRED, "home": "nobody"}),
        json.dumps({**EXPIRED, "until": "yesterday"}),
    ]
    for name in "ab":
        group.add_member(name, len(garbage))
    for number, value in enumerate(garbage):
        cluster.patch(f"{NODES}/a-{number}", {"metadata": {"annotations": {LOAN: value}}})

    controller(*QUICK)

    eventually(lambda: not any(LOAN in node["annotations"] for node in cluster.metadata().values()))
    group.add_waiting_pod("waiting", "b", only_fits="a-0")
    eventually_equal(group.loans, {"a-0": ("a", "b")})
    assert group.moves() == {"a-0": ["b"]}
