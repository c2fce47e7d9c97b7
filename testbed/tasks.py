"""Work in several tasks, whose first failure is raised as it is."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from typing import TypeVar

from shuffler.errors import ShufflerError

T = TypeVar("T")

Start = Callable[[Coroutine[object, object, None]], None]


@contextlib.asynccontextmanager
async def background() -> AsyncIterator[Start]:
    """Its tasks end with the block. The first failure, theirs or the block's, is raised as it is."""
    started: list[asyncio.Task[None]] = []
    try:
        async with asyncio.TaskGroup() as tasks:
            yield lambda work: started.append(tasks.create_task(work))
            for task in started:
                task.cancel()
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def for_each(items: Iterable[T], action: Callable[[T], Awaitable[object]], concurrency: int) -> None:
    """Stops at the first failure, and raises it."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await action(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(work())
    except* ShufflerError as failures:
        raise failures.exceptions[0] from None
