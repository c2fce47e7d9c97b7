"""Waiting and backing off, all on the event loop's monotonic clock so that tests can run on virtual time."""

import asyncio
import math
import random
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

_T = TypeVar("_T")

WallClock = Callable[[], datetime]

NEVER = math.inf
_BATCH = 1000
_SLACK = 0.001  # A timer may fire a clock tick early, and its deadline would then not have passed.


def now() -> float:
    return asyncio.get_running_loop().time()


def wall_clock() -> datetime:
    return datetime.now(UTC)


def backoff(failures: int, first: float, longest: float) -> float:
    """The delay after so many failures in a row: doubling, capped, and with jitter."""
    return min(first * 2.0 ** min(failures - 1, 30), longest) * random.uniform(0.8, 1)


async def in_batches(items: Iterable[_T]) -> AsyncIterator[_T]:
    """Iterate without starving the event loop, where the leader Lease is renewed."""
    for count, item in enumerate(items, 1):
        yield item
        if count % _BATCH == 0:
            await asyncio.sleep(0)


class Wakeup:
    """Lets one task sleep until a deadline or until there is news. News is never missed."""

    def __init__(self) -> None:
        self._news = asyncio.Event()

    def set(self) -> None:
        self._news.set()

    async def wait(self, deadline: float = NEVER) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(None if deadline == NEVER else max(deadline, now()) + _SLACK):
                await self._news.wait()
        self._news.clear()


class QuietPeriod:
    """Ends `length` after the last change, but at most ten lengths after the first."""

    def __init__(self, length: float) -> None:
        self._length = length
        self._limit = self.end = -math.inf

    def extend(self) -> None:
        if self.over:
            self._limit = now() + 10 * self._length
        self.end = min(now() + self._length, self._limit)

    @property
    def over(self) -> bool:
        return now() >= self.end
