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


class Watchdog:
    """Calls `on_timeout` when one wait, from `start` to `stop`, has lasted `timeout`.

    `asyncio.timeout` would set and cancel a timer for each wait. This sets one for each `timeout`.
    """

    def __init__(self, timeout: float, on_timeout: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._on_timeout = on_timeout
        self._deadline: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._deadline = self._loop.time() + self._timeout
        if self._timer is None:
            self._timer = self._loop.call_at(self._deadline, self._check, self._deadline)

    def stop(self) -> None:
        self._deadline = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check(self, deadline: float) -> None:
        self._timer = None
        if self._deadline == deadline:
            self._on_timeout()
        elif self._deadline is not None:
            self._timer = self._loop.call_at(self._deadline, self._check, self._deadline)
