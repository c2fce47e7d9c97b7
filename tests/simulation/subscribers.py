"""A broadcaster whose handlers are in a random order, and which checks that none changes the cache."""

import asyncio

from shuffler.cache import changes
from shuffler.runtime.broadcaster import Broadcaster


class ShuffledBroadcaster(Broadcaster):
    """Handlers also wake tasks, and which of two goes first is a race like any other.

    With `same_races` the oldest task does, so runs differ only if a handler's effect depends on its place.
    """

    def __init__(self, rng, same_races):
        super().__init__()
        self._rng, self._same_races = rng, same_races
        self._delivering = False

    def subscribe(self, handler, *kinds):
        for kind in kinds:
            handlers = self._handlers[kind]
            handlers.insert(self._rng.randint(0, len(handlers)), handler)

    def emit(self, change):
        if self._delivering:
            assert type(change).__module__ != changes.__name__, f"a handler has changed the cache: {change}"
            super().emit(change)
            return
        ready = asyncio.get_running_loop()._ready
        before, self._delivering = len(ready), True
        try:
            super().emit(change)
        finally:
            self._delivering = False
        if self._same_races:
            ready.extend(sorted([ready.pop() for _ in range(len(ready) - before)], key=_age))


def _age(wakeup):
    name = wakeup._callback.__self__.get_name()  # Task-7
    return len(name), name
