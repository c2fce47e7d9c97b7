"""Reads from the API server that are made only while a page is open, and that no request waits for."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from shuffler.kube.errors import KubeError
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import Wakeup, now

log = Log(__name__)

_T = TypeVar("_T")

_KEPT = 30.0  # After the rest, if nobody asks.
_LONGEST_REST_AFTER_FAILURE = 30.0


class OnDemand(Generic[_T]):
    """However many ask, it reads once and then rests: `rest` gets the seconds that the read took."""

    def __init__(self, read: Callable[[], Awaitable[_T]], rest: Callable[[float], float]) -> None:
        self._read, self._rest = read, rest
        self._asked_at = -math.inf
        self._wakeup = Wakeup()
        self._value: _T | None = None
        self._tried = asyncio.Event()
        self.problem: str | None = None  # Why the last read failed.

    def latest(self) -> _T | None:
        """What was last read, if anything. It also calls for another read."""
        self._asked_at = now()
        self._wakeup.set()
        return self._value

    async def first(self) -> _T | None:
        """`latest`, once a read has been tried."""
        self.latest()
        await self._tried.wait()
        return self._value

    async def run(self) -> None:
        read_at = -math.inf
        while True:
            await self._wakeup.wait(now() + _KEPT if self._tried.is_set() else math.inf)
            if self._asked_at < read_at:
                self._value = self.problem = None
                self._tried.clear()
                continue
            read_at = now()
            try:
                self._value, self.problem = await self._read(), None
            except KubeError as error:
                self._value, self.problem = None, str(error)
            except Exception as error:  # The page must neither stop the controller nor go quiet.
                log.recurring("A read for the web page has failed", problem=repr(error))
                self._value, self.problem = None, repr(error)
            self._tried.set()
            rest = self._rest(now() - read_at)
            await asyncio.sleep(min(rest, _LONGEST_REST_AFTER_FAILURE) if self.problem else rest)
