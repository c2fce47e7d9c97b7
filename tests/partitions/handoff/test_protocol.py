"""What the state machine must keep, checked in every situation that there is."""

import itertools

from msgspec.structs import replace

from shuffler.api.handoff import Outcome, Phase
from shuffler.api.objects import HandoffMode
from shuffler.partitions.handoff.protocol import Awaiting, Pods, Situation, next_step

IMMEDIATE, DRAIN, ACKNOWLEDGE = HandoffMode.IMMEDIATE, HandoffMode.DRAIN, HandoffMode.ACKNOWLEDGE
FLAG = (False, True)
DRAINS = (None, Outcome.COMMITTED, Outcome.FORCED, Outcome.HELD, Outcome.TIMEOUT)
EVERY = itertools.product(
    (None, *HandoffMode), HandoffMode, (None, *Phase), *[FLAG] * 4, DRAINS, FLAG, FLAG, Pods, FLAG
)
STEPS = {now: next_step(now) for now in itertools.starmap(Situation, EVERY)}


def in_use(now):
    return bool(now.source or now.leaves_group)


def drains(now):
    return now.source is DRAIN or now.leaves_group


def leading_to(*steps):
    found = [now for now, step in STEPS.items() if step in steps]
    assert found
    return found


def test_a_move_aborts_exactly_when_it_is_no_longer_wanted_or_has_skipped_an_offer():
    def skipped_offer(now):
        unasked = now.target is HandoffMode.ACKNOWLEDGE and not now.reserved
        return unasked and in_use(now) and now.phase is Phase.RELEASING

    assert leading_to(Outcome.ABORTED) == [now for now in STEPS if not now.wanted or skipped_offer(now)]


def test_a_node_that_nobody_uses_moves_at_once():
    assert {step for now, step in STEPS.items() if now.wanted and not in_use(now)} == {Outcome.COMMITTED}


def test_a_live_owner_loses_only_what_it_has_released_or_drained():
    for now in leading_to(Outcome.COMMITTED, Outcome.FORCED):
        if now.source is ACKNOWLEDGE:
            assert (now.phase, now.released) == (Phase.RELEASING, True)
        elif now.source is DRAIN:
            assert (now.phase, now.drained) == (Phase.RELEASING, STEPS[now])


def test_only_a_drain_is_ever_forced():
    assert all(map(drains, leading_to(Outcome.FORCED)))


def test_a_drain_begins_only_once_the_pods_are_read_and_never_on_a_node_that_one_holds():
    begun = list(filter(drains, leading_to(Phase.OFFERED, Phase.RELEASING)))
    assert {now.pods for now in begun if now.phase is None} == {Pods.CLEAR}
    assert Pods.HEADED not in {now.pods for now in begun}


def test_only_a_drain_waits_for_pods_and_a_hold_stops_nothing_else():
    assert all(map(drains, leading_to(Awaiting.PODS, Outcome.HELD)))
    held = {step for now, step in STEPS.items() if drains(now) and now.pods is Pods.HEADED}
    assert held == {Outcome.HELD, Outcome.ABORTED}


def test_a_node_leaves_a_group_only_once_that_is_drained_whoever_owns_it():
    leaving = [now for now in leading_to(Outcome.COMMITTED, Outcome.FORCED) if now.leaves_group]
    assert {now.source for now in leaving} == {None, *HandoffMode}
    assert all((now.phase, now.drained) == (Phase.RELEASING, STEPS[now]) for now in leaving)


def test_an_offer_goes_further_only_if_reserved_and_not_refused():
    for now in leading_to(Phase.RELEASING, Outcome.COMMITTED, Awaiting.BUDGET):
        if in_use(now) and now.target is ACKNOWLEDGE and now.phase is not Phase.RELEASING:
            assert (now.phase, now.reserved, now.refused) == (Phase.OFFERED, True, False)


def test_phases_only_go_forward_and_only_for_those_who_take_part():
    assert {(now.phase, now.target) for now in leading_to(Phase.OFFERED)} == {(None, ACKNOWLEDGE)}
    assert {now.phase for now in leading_to(Phase.RELEASING)} == {None, Phase.OFFERED}
    assert {now.source for now in leading_to(Phase.RELEASING) if not now.leaves_group} == {DRAIN, ACKNOWLEDGE}


def test_the_budget_holds_back_releasing_and_nothing_else():
    assert all(now.budget for now in leading_to(Phase.RELEASING))
    for now, step in STEPS.items():
        assert STEPS[replace(now, budget=True)] is (Phase.RELEASING if step is Awaiting.BUDGET else step)


def test_every_wait_has_an_end():
    assert {STEPS[replace(now, timed_out=True)] for now in leading_to(Awaiting.ANSWER)} == {Outcome.TIMEOUT}
    assert {now.drained for now in leading_to(Awaiting.DRAIN)} == {None}
    assert {(now.phase, now.pods) for now in leading_to(Awaiting.PODS)} == {(None, Pods.UNREAD)}


def test_a_timeout_never_commits_and_never_overrides_an_answer():
    for now, step in STEPS.items():
        if step is not Awaiting.ANSWER and not now.timed_out:
            assert STEPS[replace(now, timed_out=True)] is step
