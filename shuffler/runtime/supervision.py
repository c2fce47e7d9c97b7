"""Runs tasks so that none ends unnoticed, leaving work undone or a leader that does nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

_T = TypeVar("_T")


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


async def for_each(items: Iterable[_T], handle: Callable[[_T], Awaitable[None]], *, at_once: int) -> None:
    """The first failure stops the rest, and is raised in an ExceptionGroup."""
    pending = iter(items)

    async def work() -> None:
        for item in pending:
            await handle(item)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(at_once):
            tasks.create_task(supervised(work))
