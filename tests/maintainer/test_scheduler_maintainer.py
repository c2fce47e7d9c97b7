"""The table of scheduler states, row by row, and the rules that make a common outage harmless."""

from datetime import UTC, datetime, timedelta

import pytest

from maintainer import SchedulerMaintainer, SchedulerReport, SchedulerState, state_by_age
from maintainer.flapping import MOST_NAMES, Flapping

ACTIVE, UNKNOWN, DRAINING, INACTIVE = SchedulerState
EPOCH = datetime(2030, 1, 1, 3, 0, tzinfo=UTC)
TIMEOUT = 100


class Timeline:
    """Plays the maintainer's caller: keeps time, beats for some schedulers, and expires the overdue."""

    def __init__(self, **options):
        self.maintainer = SchedulerMaintainer(TIMEOUT, **options)
        self.states = self.maintainer.states
        self.now = 0

    def report(self, name, **fields):
        wall_time = EPOCH + timedelta(seconds=self.now)
        self.maintainer.observe_scheduler(name, SchedulerReport(**fields), self.now, wall_time)

    def beat(self, name, skew=0, **fields):
        self.report(name, heartbeat=EPOCH + timedelta(seconds=self.now + skew), **fields)

    def wait(self, seconds, beating=""):
        for _ in range(seconds):
            self.now += 1
            for name in beating:
                self.beat(name)
            for name in self.maintainer.overdue(self.now):
                self.maintainer.expire(name, self.now)


@pytest.fixture
def timeline():
    return Timeline()


def test_silence_makes_unknown_at_half_the_timeout_and_inactive_at_the_whole(timeline):
    timeline.beat("b")
    timeline.beat("a")
    for seconds, state in ((49, ACTIVE), (1, UNKNOWN), (49, UNKNOWN), (1, INACTIVE)):
        timeline.wait(seconds, beating="b")
        assert timeline.states["a"] is state
    assert timeline.maintainer.describe("a") == "a is Inactive, last beat 03:00:00"
    timeline.beat("a")
    assert timeline.states["a"] is ACTIVE


def test_nobody_is_inactive_until_the_caller_has_confirmed_it(timeline):
    timeline.report("b")
    timeline.beat("a")
    assert timeline.maintainer.overdue(500) == ["a"]
    assert timeline.states["a"] is UNKNOWN


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_a_wrong_clock_costs_one_heartbeat_of_waiting(timeline, skew):
    timeline.beat("a", skew)
    assert timeline.states["a"] is UNKNOWN
    timeline.wait(1)
    timeline.beat("a", skew)
    assert timeline.states["a"] is ACTIVE


def test_the_same_heartbeat_again_is_no_beat(timeline):
    timeline.report("a", heartbeat=EPOCH, lease="ns/a")
    timeline.wait(40)
    timeline.report("a", heartbeat=None, lease="ns/a")
    timeline.report("a", heartbeat=EPOCH, lease="ns/a")
    timeline.wait(10)
    assert timeline.states["a"] is UNKNOWN


@pytest.mark.parametrize(("required", "state"), [(False, ACTIVE), (True, UNKNOWN)])
def test_a_bare_scheduler_always_beats_unless_heartbeats_are_required(required, state):
    timeline = Timeline(require_heartbeat=required)
    timeline.report("a")
    timeline.wait(3 * TIMEOUT)
    assert timeline.states["a"] is state


def test_the_first_one_back_from_a_common_outage_does_not_inherit_the_cluster(timeline):
    timeline.wait(1, beating="abc")
    timeline.wait(30, beating="c")
    timeline.wait(3 * TIMEOUT)
    timeline.wait(TIMEOUT, beating="a")
    assert dict(timeline.states) == {"a": ACTIVE, "b": UNKNOWN, "c": UNKNOWN}
    timeline.wait(1, beating="ab")
    assert dict(timeline.states) == {"a": ACTIVE, "b": ACTIVE, "c": INACTIVE}


def test_time_that_jumps_over_a_common_outage_expires_nobody(timeline):
    timeline.wait(1, beating="ab")
    timeline.now += 10 * TIMEOUT
    timeline.beat("a")
    assert timeline.maintainer.overdue(timeline.now) == []


def test_silence_does_not_count_while_the_controller_cannot_hear(timeline):
    timeline.report("bare")
    timeline.beat("a")
    timeline.maintainer.set_hearing(False, timeline.now)
    timeline.wait(3 * TIMEOUT)
    timeline.maintainer.set_hearing(True, timeline.now)
    timeline.wait(TIMEOUT - 1)
    assert timeline.states["a"] is UNKNOWN
    timeline.wait(1)
    assert timeline.states["a"] is INACTIVE


def test_an_unreadable_lease_never_expires_and_its_first_value_is_no_beat(timeline):
    timeline.report("bare")
    timeline.report("a", lease="ns/a", audible=False)
    timeline.wait(3 * TIMEOUT)
    assert timeline.maintainer.describe("a") == "a is Unknown, its Lease ns/a has not been read"
    timeline.report("a", lease="ns/a", heartbeat=EPOCH)
    assert timeline.states["a"] is UNKNOWN


def test_deleting_retires_a_scheduler_only_if_it_was_well(timeline):
    timeline.wait(1, beating="abc")
    timeline.maintainer.set_owner("n1", "a", timeline.now)
    timeline.maintainer.set_owner("n2", "b", timeline.now)
    timeline.wait(60, beating="ac")
    timeline.maintainer.delete_scheduler("a", timeline.now)
    timeline.maintainer.delete_scheduler("b", timeline.now)
    assert dict(timeline.states) == {"a": INACTIVE, "b": UNKNOWN, "c": ACTIVE}


def test_an_owner_without_a_scheduler_is_silent_and_is_forgotten_with_its_last_node(timeline):
    timeline.report("a")
    timeline.maintainer.set_owner("n1", "A", timeline.now)
    assert timeline.states["A"] is UNKNOWN
    timeline.wait(TIMEOUT)
    assert timeline.states["A"] is INACTIVE
    timeline.maintainer.set_owner("n1", "a", timeline.now)
    assert "A" not in timeline.states


def test_a_move_that_lands_on_a_scheduler_just_deleted_does_not_revive_it(timeline):
    timeline.report("a")
    timeline.maintainer.delete_scheduler("a", timeline.now)
    timeline.wait(1)
    timeline.maintainer.set_owner("n1", "a", timeline.now)
    assert timeline.states["a"] is INACTIVE


def test_an_invalid_spec_outranks_draining(timeline):
    timeline.report("a", draining=True)
    timeline.report("b", draining=True, problem="bad selector")
    assert timeline.states["a"] is DRAINING
    assert timeline.maintainer.describe("b") == "b is Unknown, its spec is invalid: bad selector"


def test_the_next_deadline_is_the_next_change_of_state(timeline):
    timeline.report("bare")
    timeline.beat("a")
    assert timeline.maintainer.next_deadline(0) == TIMEOUT / 2
    timeline.wait(60)
    assert timeline.maintainer.next_deadline(60) == TIMEOUT
    changes = [(t.before, t.after) for t in timeline.maintainer.take_transitions() if t.scheduler == "a"]
    assert changes == [(None, ACTIVE), (ACTIVE, UNKNOWN)]


@pytest.mark.parametrize(("age", "state"), [(49, ACTIVE), (50, UNKNOWN), (100, INACTIVE), (-3600, UNKNOWN)])
def test_a_single_look_goes_by_the_age_of_the_heartbeat(age, state):
    assert state_by_age(SchedulerReport(EPOCH), EPOCH + timedelta(seconds=age), TIMEOUT) is state


def test_an_old_beat_that_a_new_list_brings_revives_nobody(timeline):
    timeline.beat("a")
    timeline.wait(3 * TIMEOUT)
    timeline.maintainer.expect_list(None)
    timeline.beat("a", skew=-2 * TIMEOUT)
    assert timeline.states["a"] is UNKNOWN


def test_a_new_value_in_a_new_list_restarts_the_timeout_of_a_scheduler_whose_clock_is_wrong(timeline):
    timeline.beat("a", skew=3600)
    timeline.wait(TIMEOUT - 1, beating="b")
    timeline.maintainer.expect_list(None)
    timeline.beat("a", skew=3600)
    timeline.wait(TIMEOUT - 1, beating="b")
    assert timeline.states["a"] is UNKNOWN
    timeline.wait(1, beating="b")
    assert timeline.states["a"] is INACTIVE


def own(timeline, **owners):
    for node, owner in owners.items():
        timeline.maintainer.set_owner(node, owner, timeline.now)


def delete(timeline, names):
    for name in names:
        timeline.maintainer.delete_scheduler(name, timeline.now)


def lose_a_node(timeline, name):
    """The bare scheduler `steady` takes it."""
    timeline.report("steady")
    timeline.report(name)
    own(timeline, node=name)
    delete(timeline, [name])
    own(timeline, node="steady")


def wait_for_nodes(timeline, name):
    """Registers it, and returns how long it takes to be Active."""
    start = timeline.now
    timeline.report(name)
    while timeline.states[name] is not ACTIVE:
        timeline.now = timeline.maintainer.next_deadline(timeline.now)
        timeline.maintainer.advance(timeline.now)
    return timeline.now - start


def test_one_loss_is_free_and_each_further_one_doubles_the_wait_up_to_a_limit(timeline):
    waits = []
    for _ in range(7):
        lose_a_node(timeline, "a")
        waits.append(wait_for_nodes(timeline, "a") / TIMEOUT)
    assert waits == [0, 1, 2, 4, 8, 8, 8]


def test_coming_and_going_without_losing_a_node_costs_nothing(timeline):
    timeline.report("steady")
    own(timeline, node="a")
    for _ in range(5):
        assert wait_for_nodes(timeline, "a") == 0
        delete(timeline, "a")


def test_a_break_in_the_beats_starts_the_wait_again(timeline):
    for _ in range(2):
        lose_a_node(timeline, "a")
    timeline.wait(TIMEOUT // 4, beating="a")
    assert timeline.maintainer.describe("a") == (
        "a is Unknown, although it beats; "
        "it keeps coming and going, and must stay for 100s before it gets nodes again"
    )
    timeline.wait(TIMEOUT // 2)
    timeline.wait(TIMEOUT, beating="a")
    assert timeline.states["a"] is UNKNOWN
    timeline.wait(1, beating="a")
    assert timeline.states["a"] is ACTIVE


@pytest.mark.parametrize(("timeouts", "wait"), [(29, TIMEOUT), (30, 0)])
def test_a_loss_is_forgotten_in_time(timeline, timeouts, wait):
    lose_a_node(timeline, "a")
    timeline.now += timeouts * TIMEOUT
    lose_a_node(timeline, "a")
    assert wait_for_nodes(timeline, "a") == wait


def test_only_the_latest_names_are_remembered():
    flapping = Flapping(TIMEOUT)
    names = [f"pod-{number}" for number in range(MOST_NAMES + 5)]
    for name in names:
        flapping.lost_nodes(name, 0)
        flapping.lost_nodes(name, 0)
    assert list(filter(flapping.stay, names)) == names[5:]


def test_deleting_all_together_is_a_common_outage_but_revives_nobody_who_was_dead(timeline):
    timeline.wait(1, beating="abc")
    own(timeline, n1="a", n2="b", n3="c")
    timeline.wait(TIMEOUT, beating="ab")
    delete(timeline, "cab")
    assert dict(timeline.states) == {"a": UNKNOWN, "b": UNKNOWN, "c": INACTIVE}
    assert timeline.maintainer.recovering


def test_deleting_the_last_active_scheduler_while_others_are_silent_is_a_common_outage(timeline):
    timeline.wait(1, beating="ab")
    own(timeline, n1="a", n2="b")
    timeline.wait(60, beating="a")
    delete(timeline, "a")
    assert dict(timeline.states) == {"a": UNKNOWN, "b": UNKNOWN}


def test_deleting_one_at_a_time_is_no_outage(timeline):
    timeline.wait(1, beating="ab")
    own(timeline, n1="a", n2="b")
    delete(timeline, "a")
    timeline.wait(TIMEOUT // 2, beating="b")
    delete(timeline, "b")
    assert dict(timeline.states) == {"a": INACTIVE, "b": INACTIVE}
