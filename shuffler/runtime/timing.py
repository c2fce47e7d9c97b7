"""Waiting, all on the event loop's monotonic clock so that tests can run on virtual time."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

WallClock = Callable[[], datetime]

NEVER = math.inf
MOST_QUIET_PERIODS = 10
_SLACK = 0.001  # A timer may fire a clock tick early, and its deadline would then not have passed.


def now() -> float:
    return asyncio.get_running_loop().time()


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Wakeup:
    """Lets one task sleep until a deadline or until there is news. News is never missed."""

    def __init__(self) -> None:
        self._news = asyncio.Event()

    def set(self) -> None:
        self._news.set()

    def notice(self, *_: object) -> None:
        """`set`, as a handler of any event."""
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
        time = now()
        if time >= self.end:
            self._limit = time + MOST_QUIET_PERIODS * self._length
        self.end = min(time + self._length, self._limit)
