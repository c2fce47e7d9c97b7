"""Makes sure that no task of the controller ends unnoticed, leaving a leader that does nothing."""

import asyncio
from collections.abc import Awaitable, Callable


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
