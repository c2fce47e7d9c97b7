"""The one way to try again: a reconcile returns a `Result`, and one table holds the backoffs."""

import asyncio
from collections.abc import Callable
from enum import Enum
from itertools import islice

from msgspec import Struct

from shuffler.runtime.index import Index
from shuffler.runtime.timing import NEVER


class Failure(Enum):
    """How many in a row cost nothing, the delay after the next, the longest delay, and what has happened."""

    CONFLICT = 5, 0.1, 60.0, "The object has changed since the decision. A busy one needs a few tries."
    ERROR = 0, 0.1, 60.0, "A write got no answer, or the server is busy or failing."
    REJECTED = 0, 0.1, 60.0, "The server refused a write, or admission undid it."
    DENIED = 0, 2.0, 120.0, "A plugin did not permit a move."
    HANDOFF = 0, 2.0, 120.0, "A scheduler refused a handoff, or let it time out."
    SCHEDULER = 2, 1.0, 600.0, "The same, counted for the scheduler."
    OVERWRITTEN = 1, 1.0, 300.0, "Something else has changed what we wrote."
    ABANDONED = 0, 1.0, 1.0, "A move was given up, so the plan must be made again."
    PLUGIN = 0, 1.0, 30.0, "A plugin raised, hung or returned nonsense."
    REQUEST = 0, 0.1, 5.0, "A watch failed, or a request that a scheduler waits for."
    STATUS = 0, 1.0, 60.0, "A write that only reports has failed."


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
        self._names = Index[str, str]()  # By what they wait for.

    def add(self, name: str, wait: Wait) -> None:
        self.discard(name)
        loop = asyncio.get_running_loop()
        self._waits[name] = (
            wait.on,
            None if wait.until == NEVER else loop.call_at(wait.until, self._end, name),
        )
        self._names.set(wait.on, name, True)

    def discard(self, name: str) -> None:
        if name in self._waits:
            on, timer = self._waits.pop(name)
            if timer:
                timer.cancel()
            self._names.set(on, name, False)

    def waiting(self, on: str, most: int | None = None) -> list[str]:
        return list(islice(self._names.of(on), most))

    def wake(self, on: str, most: int | None = None) -> None:
        for name in self.waiting(on, most):
            self._end(name)

    def _end(self, name: str) -> None:
        self.discard(name)
        self._requeue(name)
