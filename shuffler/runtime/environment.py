"""All that differs between production and a simulation, so that both run the same code."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from random import Random, SystemRandom
from typing import TypeVar

from shuffler.runtime.broadcaster import Broadcaster
from shuffler.runtime.retry import Failure

_T = TypeVar("_T")


@dataclass(frozen=True)
class Environment:
    """The two sizes keep the event loop turning, since the leader Lease is renewed on it."""

    random: Random = field(default_factory=SystemRandom)  # For jitter and ids.
    batch_size: int = 1000
    largest_inline: int = 2000

    def broadcaster(self) -> Broadcaster:
        return Broadcaster()

    def new_id(self) -> str:
        return f"{self.random.getrandbits(64):016x}"

    def backoff(self, failure: Failure, count: int) -> float:
        """The delay after so many failures in a row: doubling, capped, and with jitter."""
        free, first, longest, _ = failure.value
        delay = min(first * 2.0 ** min(count - free - 1, 30), longest) if count > free else 0
        return delay * self.random.uniform(0.8, 1)

    async def on_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.to_thread(work)

    async def compute(self, work: Callable[[], _T], *, size: int) -> _T:
        """`work` may run on a thread, so it must read nothing that the event loop changes."""
        return work() if size <= self.largest_inline else await self.on_thread(work)

    async def in_batches(self, items: Iterable[_T]) -> AsyncIterator[_T]:
        """Other tasks get a turn after each batch."""
        for count, item in enumerate(items, 1):
            yield item
            if count % self.batch_size == 0:
                await asyncio.sleep(0)


PRODUCTION = Environment()
in_batches = PRODUCTION.in_batches  # For code that no simulation runs.
