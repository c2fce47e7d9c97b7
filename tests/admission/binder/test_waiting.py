"""When room is held for a pod that has no node, and what its refusals say about its scheduler."""

import pytest
from msgspec.structs import replace

from shuffler.admission.binder.waiting import LONGEST_HOLD, Waiting
from shuffler.api.binding import Result
from shuffler.api.scheduling import ClaimSummary
from tests.admission.binder.values import is_empty, pod

NOMINATED, USER = pod("p", nominated_node="n1"), pod("user", claims=("default/data",))
BEING_MADE = ClaimSummary("default/data", selected_node="n1")


def waiting_with(*pods):
    waiting = Waiting()
    for each in pods:
        waiting.update(each, 0)
    return waiting


def test_a_hold_lapses_however_often_its_pod_is_updated():
    waiting = waiting_with(NOMINATED)
    waiting.update(NOMINATED, LONGEST_HOLD - 1)
    assert waiting.holders("n1", LONGEST_HOLD - 1) == [NOMINATED]
    assert waiting.holders("n1", LONGEST_HOLD) == []


def test_another_nomination_moves_the_hold_and_starts_it_anew():
    waiting, moved = waiting_with(NOMINATED), replace(NOMINATED, nominated_node="n2")
    waiting.update(moved, 100)
    assert waiting.holders("n1", 100) == []
    assert waiting.holders("n2", LONGEST_HOLD + 99) == [moved]
    waiting.update(replace(moved, nominated_node=""), 101)
    assert waiting.holders("n2", 101) == []


def test_room_is_held_while_a_volume_is_made_and_briefly_afterwards():
    waiting = waiting_with(USER)
    waiting.update_claim(None, BEING_MADE, 0)
    assert waiting.holders("n1", 100) == [USER]
    waiting.update_claim(BEING_MADE, replace(BEING_MADE, bound=True), 100)
    assert waiting.holders("n1", 105) == [USER]
    assert waiting.holders("n1", 130) == []


def test_a_volume_that_is_never_made_holds_room_only_so_long():
    waiting = waiting_with(USER)
    waiting.update_claim(None, BEING_MADE, 0)
    waiting.update_claim(BEING_MADE, BEING_MADE, LONGEST_HOLD - 1)
    assert waiting.holders("n1", LONGEST_HOLD) == []


def test_a_volume_that_was_made_long_ago_holds_nothing():
    waiting = waiting_with(USER)
    waiting.update_claim(None, replace(BEING_MADE, bound=True), 0)
    assert waiting.holders("n1", 0) == []


def test_a_pod_with_two_reasons_holds_once_and_leaves_nothing():
    both = replace(USER, nominated_node="n1")
    waiting = waiting_with(both)
    waiting.update_claim(None, BEING_MADE, 0)
    waiting.refuse(both, Result.PORTS, 1)
    assert waiting.holders("n1", 1) == [both]
    waiting.remove(both.name)
    waiting.update_claim(BEING_MADE, None, 2)
    assert is_empty(waiting)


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
