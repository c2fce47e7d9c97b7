"""The judge of `python -m benchmarks group-churn` must be able to fail."""

from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest

from benchmarks.groups.churn.members import CHANGES
from benchmarks.groups.churn.outcome import Outcome
from benchmarks.groups.churn.replicas import ROLES
from benchmarks.groups.churn.taints import HeldTaints
from benchmarks.groups.churn.waits import KIND, Absence
from benchmarks.measuring.leaks import Footprint
from benchmarks.measuring.report import percentile
from shuffler.api import keys
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.judging.objects import Node, Pod
from testbed.judging.record import NEVER, Life, Record
from testbed.nodes import node_body

FLAT = [Footprint(50, 40, 30, 100)] * 10


def life(name, created, bound=NEVER, gone=NEVER, member="shards"):
    """Of a pod that takes over half of the only node."""
    body = pod_body(name, member, 16)
    body["metadata"]["labels"] = {KIND: "large"}
    body["spec"]["nodeName"] = "n" if bound < NEVER else ""
    return Life(msgspec.convert(body, Pod), created, bound, leaving=gone, gone=gone)


def held_node(*taints):
    return {"metadata": {"name": "n"}, "spec": {"taints": [{"key": key} for key in taints]}}


def outcome_of(*lives):
    """Of a run in which all has happened that must."""
    record, taints, refused = Record(), HeldTaints(), life("refused", -2, -1, gone=0)
    refused.failures = [(-2, "pod a/b of c has taken the cpu on n"), (-2, "the cpu on n is held for pod a/b")]
    record.see_node(msgspec.convert(node_body("n"), Node))
    record.lives = {each.pod.name: each for each in (refused, *lives)}
    for node in (held_node(keys.HELD), held_node()):
        taints.see(node)
    members = SimpleNamespace(changes=Counter(CHANGES), killed=[Absence("shards", -2)], resized=[])
    replicas = SimpleNamespace(kills=Counter(ROLES))
    return Outcome(record, members, replicas, taints, 0, 100, [95], FLAT, FLAT, [0] * len(FLAT))


def test_a_node_that_was_overcommitted_for_a_moment_fails_the_run():
    in_turn = life("first", 0, 1, gone=2), life("second", 0, 3, gone=5)
    assert outcome_of(*in_turn).faults() == []
    outcome = outcome_of(*in_turn, life("third", 0, 4))
    assert outcome.faults() == ["overcommitted: n"]
    assert [line for line in outcome.evidence() if "bound" in line] == [
        "At 3.000 s: second is bound to n",
        "At 4.000 s: third is bound to n",
    ]


def test_a_pod_that_stays_unbound_or_waits_for_minutes_fails_the_run():
    outcome = outcome_of(life("late", 1, 350), life("unbound", 390), life("evicted unbound", 1, gone=2))
    outcome.ended = 400
    assert outcome.faults() == ["stranded: late, unbound"]


def test_a_leak_fails_the_run():
    outcome = outcome_of()
    outcome.router = [Footprint(50, 0, 30, 100 + number) for number in range(10)]
    outcome.reservations = range(10)
    assert outcome.faults() == [
        "Router: Series grew from 102.5 to 108.5",
        "Router: Reservations grew from 2.5 to 8.5",
    ]


def test_a_taint_or_a_reservation_that_is_left_fails_the_run():
    outcome = outcome_of()
    for node in (held_node("other"), held_node("other", keys.HELD), held_node(keys.HELD)):
        outcome.taints.see(node)
    outcome.reservations_left = 1
    assert outcome.faults() == ["still tainted: n", "reservations left: 1"]
    assert "| Times that a held node was tainted | 2 |" in outcome.tables()


def test_a_run_in_which_nothing_happened_fails():
    idle = SimpleNamespace(changes=Counter(), kills=Counter())
    faults = Outcome(Record(), idle, idle, HeldTaints(), 0).faults()
    assert [fault.partition(":")[0] for fault in faults] == ["the run proves nothing"] * 10


@pytest.mark.parametrize(
    ("member", "created", "bound", "touched"),
    [
        ("a", 5, 9, False),
        ("a", 5, 11, True),
        ("a", 15, NEVER, True),
        ("a", 21, 30, False),
        ("b", 5, 30, False),
    ],
)
def test_an_absence_touches_the_waits_that_it_overlaps(member, created, bound, touched):
    assert Absence("a", 10, 20).touches(life("pod", created, bound, member=member)) is touched


def test_a_percentile_is_one_of_the_values():
    assert (percentile(range(200, 0, -1), 99), percentile([7], 99)) == (198, 7)
