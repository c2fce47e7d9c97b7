"""Waits that leave the event loop free."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from shuffler.errors import ShufflerError
from shuffler.runtime.timing import now

_POLL_INTERVAL = 0.05
PATIENCE = 120.0

_T = TypeVar("_T")


class GaveUp(ShufflerError):
    """What was waited for has not come about in time."""


async def enter_together(
    stack: contextlib.ExitStack, *managers: contextlib.AbstractContextManager[_T]
) -> list[_T]:
    """Each in a thread of its own. If this is cancelled it still waits, so that `stack` misses none."""
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(len(managers)) as threads:
        entering = (loop.run_in_executor(threads, stack.enter_context, each) for each in managers)
        return await asyncio.gather(*entering)


async def until(
    condition: Callable[[], object], what: str = "a condition", patience: float = PATIENCE
) -> None:
    deadline = now() + patience
    while not condition():
        if now() > deadline:
            raise GaveUp(f"waited {patience:.0f}s in vain for {what}")
        await asyncio.sleep(_POLL_INTERVAL)
