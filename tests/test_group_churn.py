"""The judge of `python -m benchmarks group-churn` must be able to fail."""

from collections import Counter
from types import SimpleNamespace

import pytest

from benchmarks.controller import Footprint
from benchmarks.group_churn_judge import KIND, Absence, Judge, Wait
from benchmarks.group_churn_members import CHANGES
from benchmarks.group_churn_report import Outcome
from benchmarks.report import percentile
from shuffler.sandbox import node_body
from shuffler.sandbox.kube_scheduler import pod_body

FLAT = [Footprint(50, 40, 30, 100)] * 10


def pod(name, node=None):
    body = pod_body(name, "shards", 16)
    body["metadata"]["labels"] = {KIND: "large"}
    body["spec"]["nodeName"] = node
    return body


@pytest.fixture
def judge():
    return Judge([node_body("n")])


@pytest.fixture
def outcome(judge):
    members = SimpleNamespace(changes=Counter(CHANGES), killed=[Absence("shards", 0)], resized=[])
    return Outcome(judge, SimpleNamespace(left_out=0), members, 0, 100, FLAT, FLAT)


def test_a_node_that_was_overcommitted_for_a_moment_fails_the_run(judge, outcome):
    judge.see_pod("ADDED", pod("first", "n"), 0)
    judge.see_pod("DELETED", pod("first", "n"), 1)
    judge.see_pod("ADDED", pod("second", "n"), 2)
    assert outcome.faults() == []
    judge.see_pod("ADDED", pod("third", "n"), 3)
    judge.see_pod("DELETED", pod("second", "n"), 4)
    assert outcome.faults() == ["overcommitted: n"]


def test_an_unbound_pod_counts_with_its_age_and_misses_the_target(judge, outcome):
    judge.see_pod("ADDED", pod("bound"), 1)
    judge.see_pod("MODIFIED", pod("bound", "n"), 3)
    judge.see_pod("MODIFIED", pod("bound", "n"), 90)
    judge.see_pod("ADDED", pod("unbound"), 30)
    assert [wait.seconds(100) for wait in judge.waits.values()] == [2, 70]
    assert "| Longest wait | 70.0 s | at most 60 s | **no** |" in outcome.tables()
    assert outcome.faults() == []
    outcome.ended = 400
    assert outcome.faults() == ["stranded: unbound"]


def test_a_leak_fails_the_run(judge, outcome):
    judge.see_pod("ADDED", pod("any"), 0)
    outcome.router = [Footprint(50, 0, 30, 100 + number) for number in range(10)]
    assert outcome.faults() == ["Router: Series grew from 102.5 to 108.5"]


def test_a_run_in_which_nothing_happened_fails(judge, outcome):
    outcome.members.changes, outcome.controller = Counter(), []
    assert len(outcome.faults()) == 4


@pytest.mark.parametrize(
    ("member", "created", "bound", "touched"),
    [
        ("a", 5, 9, False),
        ("a", 5, 11, True),
        ("a", 15, None, True),
        ("a", 21, 30, False),
        ("b", 5, 30, False),
    ],
)
def test_an_absence_touches_the_waits_that_it_overlaps(member, created, bound, touched):
    assert Absence("a", 10, 20).touches(Wait("pod", "small", member, created, bound)) is touched


def test_a_percentile_is_one_of_the_values():
    assert (percentile(range(200, 0, -1), 99), percentile([7], 99)) == (198, 7)
