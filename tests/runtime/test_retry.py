"""The table of backoffs, and the list of those who wait."""

import asyncio
from random import Random

import pytest

from shuffler.runtime.environment import Environment
from shuffler.runtime.retry import Failure, Wait, Waitlist
from shuffler.runtime.timing import now


@pytest.mark.parametrize("failure", Failure)
def test_a_backoff_begins_after_the_free_tries_and_ends_at_its_cap(failure):
    backoff, (free, first, longest, _) = Environment(Random(0)).backoff, failure.value
    assert backoff(failure, free) == 0
    assert 0.8 * first <= backoff(failure, free + 1) <= first
    assert 0.8 * longest <= backoff(failure, 10_000) <= longest


@pytest.mark.looptime
async def test_each_name_is_woken_once_by_its_latest_wait():
    woken, start = [], now()
    waitlist = Waitlist(lambda name: woken.append((name, round(now() - start))))
    for name in "abcd":
        waitlist.add(name, Wait("slot", until=start + 10))
    waitlist.add("a", Wait(until=start + 20))
    waitlist.discard("d")
    waitlist.wake("slot", 1)
    await asyncio.sleep(60)
    waitlist.wake("slot")
    assert woken == [("b", 0), ("c", 10), ("a", 20)]
