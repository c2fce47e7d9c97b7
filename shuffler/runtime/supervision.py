"""Runs tasks so that none ends unnoticed, leaving work undone or a leader that does nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import Protocol, TypeVar

_T = TypeVar("_T")


class Runnable(Protocol):
    async def run(self) -> None: ...


async def supervised(run: Callable[[], Awaitable[None]]) -> None:
    """Turns a cancellation that nobody asked for into a failure.

    A task that awaits a cancelled future ends as cancelled itself, and a TaskGroup goes on without it.
    """
    try:
        await run()
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError("a task was cancelled by something that it waited for") from error


async def run_all(*runs: Callable[[], Awaitable[None]]) -> None:
    """Each in a task of its own. The first failure stops the rest, and is raised in an ExceptionGroup."""
    async with asyncio.TaskGroup() as tasks:
        for run in runs:
            tasks.create_task(supervised(run))


async def for_each(items: Iterable[_T], handle: Callable[[_T], Awaitable[None]], *, at_once: int) -> None:
    pending = iter(items)

    async def work() -> None:
        for item in pending:
            await handle(item)

    await run_all(*[work] * at_once)
