"""A watchdog times each wait on its own, to the instant."""

import asyncio

import pytest

from shuffler.runtime.timing import Watchdog, now

pytestmark = pytest.mark.looptime


@pytest.fixture
def fired():
    return []


def watchdog(fired):
    started = now()
    return Watchdog(10, lambda: fired.append(now() - started))


async def test_only_a_whole_timeout_in_one_wait_counts(fired):
    dog = watchdog(fired)
    for _ in range(3):
        dog.start()
        await asyncio.sleep(9)
        dog.stop()
    dog.start()
    await asyncio.sleep(60)
    assert fired == [37]


async def test_time_between_waits_does_not_count(fired):
    dog = watchdog(fired)
    dog.start()
    dog.stop()
    await asyncio.sleep(25)
    dog.start()
    await asyncio.sleep(60)
    assert fired == [35]


async def test_a_closed_watchdog_stays_quiet(fired):
    dog = watchdog(fired)
    dog.start()
    dog.close()
    await asyncio.sleep(60)
    assert fired == []
