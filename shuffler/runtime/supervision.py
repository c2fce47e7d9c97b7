"""Runs tasks so that none ends unnoticed, leaving work undone or a leader that does nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

_T = TypeVar("_T")
_Run = Callable[[], Awaitable[None]]


class Runnable(Protocol):
    @property
    def run(self) -> _Run: ...


async def supervised(run: _Run) -> None:
    """Turns a cancellation that nobody asked for into a failure.

    A task that awaits a cancelled future ends as cancelled itself, and a TaskGroup goes on without it.
    """
    try:
        await run()
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError("a task was cancelled by something that it waited for") from error


async def run_all(*runs: _Run) -> None:
    """Each in a task of its own. The first failure stops the rest, and is raised in an ExceptionGroup."""
    async with asyncio.TaskGroup() as tasks:
        for run in runs:
            tasks.create_task(supervised(run))


class Tasks:
    """Tasks that handlers start and stop, at most one for each key. `run` owns them."""

    def __init__(self) -> None:
        self._requests = asyncio.Queue[tuple[Hashable, _Run | None]]()

    def set(self, key: Hashable, run: _Run | None) -> None:
        """Cancel the key's task, and unless `run` is None start another."""
        self._requests.put_nowait((key, run))

    async def run(self) -> None:
        running = WeakValueDictionary[Hashable, asyncio.Task[None]]()  # The group holds them until they end.
        async with asyncio.TaskGroup() as tasks:
            while True:
                key, run = await self._requests.get()
                if old := running.pop(key, None):
                    old.cancel()
                if run:
                    running[key] = tasks.create_task(supervised(run))


async def for_each(items: Iterable[_T], handle: Callable[[_T], Awaitable[None]], *, at_once: int) -> None:
    pending = iter(items)

    async def work() -> None:
        for item in pending:
            await handle(item)

    await run_all(*[work] * at_once)
