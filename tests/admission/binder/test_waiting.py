"""What the refusals of a pod say about its scheduler."""

import pytest
from msgspec.structs import replace

from shuffler.admission.binder.verdict import Result
from shuffler.admission.binder.waiting import Waiting
from tests.admission.binder.values import pod

USER = pod("user")


def waiting_with(*pods):
    waiting = Waiting()
    for each in pods:
        waiting.update(each, 0)
    return waiting


def test_refusals_are_not_kept_for_a_pod_that_the_watch_lacks():
    waiting = waiting_with(USER)
    waiting.refuse(replace(USER, uid="its successor"), Result.PORTS, 1)
    assert waiting.times_refused(USER, Result.PORTS) == 0


def test_only_refusals_in_a_row_count_as_one_long_refusal():
    waiting = waiting_with(USER)
    for time in (0, 10, 20):
        waiting.refuse(USER, Result.REQUESTS, time)
    assert waiting.longest_refused(25) == (20, USER.name)
    assert waiting.longest_refused(100) == (0, "")
    waiting.refuse(USER, Result.PORTS, 100)
    assert waiting.longest_refused(100) == (0, USER.name)
    assert waiting.times_refused(USER, Result.REQUESTS) == 3


@pytest.mark.parametrize(
    ("refused_at", "time", "seen_until"),
    [((), 500, -2), ((10,), 500, 9), ((10,), 10.5, -2), ((10, 10.6, 11.2), 11.8, 9)],
    ids=[
        "a first try may be old",
        "a retry began after the refusal",
        "the same try again",
        "quick retries advance",
    ],
)
def test_a_scheduler_knows_what_was_bound_two_seconds_before_it_chose(refused_at, time, seen_until):
    waiting = waiting_with(USER)
    for each in refused_at:
        waiting.refuse(USER, Result.CLAIM, each)
    assert waiting.seen_until(USER, time) == seen_until
