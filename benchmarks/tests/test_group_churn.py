"""The judge of `python -m benchmarks group-churn` must be able to fail."""

from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest

from benchmarks.groups.churn.members import CHANGES
from benchmarks.groups.churn.outcome import Outcome
from benchmarks.groups.churn.waits import KIND, Absence
from benchmarks.measuring.leaks import Footprint
from benchmarks.measuring.report import percentile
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


def outcome_of(*lives):
    record = Record()
    record.see_node(msgspec.convert(node_body("n"), Node))
    record.lives = {each.pod.name: each for each in lives}
    members = SimpleNamespace(changes=Counter(CHANGES), killed=[Absence("shards", 0)], resized=[])
    return Outcome(record, SimpleNamespace(left_out=0), members, 0, 100, FLAT, FLAT)


def test_a_node_that_was_overcommitted_for_a_moment_fails_the_run():
    in_turn = life("first", 0, 1, gone=2), life("second", 0, 3, gone=5)
    assert outcome_of(*in_turn).faults() == []
    assert outcome_of(*in_turn, life("third", 0, 4)).faults() == ["overcommitted: n"]


def test_an_unbound_pod_counts_with_its_age_and_misses_the_target():
    outcome = outcome_of(life("bound", 1, 3), life("unbound", 30))
    assert "| Longest wait | 70.0 s | at most 60 s | **no** |" in outcome.tables()
    assert [line.split(",")[0] for line in outcome.misses()] == ["unbound"]
    assert outcome.faults() == []
    outcome.ended = 400
    assert outcome.faults() == ["stranded: unbound"]


def test_a_leak_fails_the_run():
    outcome = outcome_of(life("any", 0))
    outcome.router = [Footprint(50, 0, 30, 100 + number) for number in range(10)]
    assert outcome.faults() == ["Router: Series grew from 102.5 to 108.5"]


def test_a_run_in_which_nothing_happened_fails():
    outcome = outcome_of()
    outcome.members.changes, outcome.controller = Counter(), []
    assert len(outcome.faults()) == 4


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
