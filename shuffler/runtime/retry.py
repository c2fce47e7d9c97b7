"""The one way to try again: a reconcile returns a `Result`, and one table holds the backoffs."""

import asyncio
from collections.abc import Callable
from enum import Enum, auto
from itertools import islice

from msgspec import Struct

from shuffler.runtime.timing import NEVER


class Failure(Enum):
    CONFLICT = auto()  # The object has changed since the decision. One that changes often needs a few tries.
    ERROR = auto()  # A write got no answer, or the server is busy or failing.
    REJECTED = auto()  # The server refused a write, or admission undid it.
    DENIED = auto()  # A plugin did not permit a move.
    HANDOFF = auto()  # A scheduler refused a handoff, or let it time out.
    SCHEDULER = auto()  # The same, counted for the scheduler.
    OVERWRITTEN = auto()  # Something else has changed what we wrote.
    ABANDONED = auto()  # A move was given up, so the plan must be made again.
    PLUGIN = auto()  # A plugin raised, hung or returned nonsense.
    REQUEST = auto()  # A watch, or a request that a scheduler waits for.
    STATUS = auto()  # A write that only reports.


# How many failures in a row cost nothing, the delay after the next, and the longest delay.
BACKOFFS = {
    Failure.CONFLICT: (5, 0.1, 60.0),
    Failure.ERROR: (0, 0.1, 60.0),
    Failure.REJECTED: (0, 0.1, 60.0),
    Failure.DENIED: (0, 2.0, 120.0),
    Failure.HANDOFF: (0, 2.0, 120.0),
    Failure.SCHEDULER: (2, 1.0, 600.0),
    Failure.OVERWRITTEN: (1, 1.0, 300.0),
    Failure.ABANDONED: (0, 1.0, 1.0),
    Failure.PLUGIN: (0, 1.0, 30.0),
    Failure.REQUEST: (0, 0.1, 5.0),
    Failure.STATUS: (0, 1.0, 60.0),
}


class Done(Struct, frozen=True):
    """Nothing more is to be done until the object changes."""


class Wait(Struct, frozen=True):
    """Reconcile again when the object changes, when `on` is woken, or at `until`."""

    on: str = ""  # In words, what it waits for.
    until: float = NEVER


class Retry(Struct, frozen=True):
    """Reconcile again after the backoff. A change to the object does not cut that short."""

    failure: Failure
    rest: float = 0.0  # A busy server gets a rest from the worker, not just from this object.
    answer: str = ""  # The server's, if it refused.


Result = Done | Wait | Retry


class Waitlist:
    """The names whose last reconcile returned `Wait`, in order of arrival. Each is woken once."""

    def __init__(self, requeue: Callable[[str], None]) -> None:
        self._requeue = requeue
        self._waits: dict[str, tuple[str, asyncio.TimerHandle | None]] = {}
        self._names: dict[str, dict[str, None]] = {}  # Holds no empty ones.

    def add(self, name: str, wait: Wait) -> None:
        self.discard(name)
        loop = asyncio.get_running_loop()
        self._waits[name] = (
            wait.on,
            None if wait.until == NEVER else loop.call_at(wait.until, self._end, name),
        )
        self._names.setdefault(wait.on, {})[name] = None

    def discard(self, name: str) -> None:
        if name in self._waits:
            on, timer = self._waits.pop(name)
            if timer:
                timer.cancel()
            del self._names[on][name]
            if not self._names[on]:
                del self._names[on]

    def waiting(self, on: str, most: int | None = None) -> list[str]:
        return list(islice(self._names.get(on, ()), most))

    def wake(self, on: str, most: int | None = None) -> None:
        for name in self.waiting(on, most):
            self._end(name)

    def _end(self, name: str) -> None:
        self.discard(name)
        self._requeue(name)
