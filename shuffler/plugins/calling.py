"""Runs code that is not ours under a timeout: async methods on the event loop, plain ones on a thread."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

_MOST_STUCK_THREADS = 256


class Caller:
    """A thread cannot be stopped, so one that hangs is left behind, and its node gets no second one."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._stuck: dict[str, threading.Thread] = {}

    async def each(self, method: Callable[..., Any], calls: Sequence[Sequence[Any]], node: str) -> list[Any]:
        """The results of several calls about one node, made in turn under one timeout."""
        try:
            async with asyncio.timeout(self._timeout) as timeout:
                if inspect.iscoroutinefunction(method):
                    return [await method(*arguments) for arguments in calls]
                results = await self._on_thread(lambda: [method(*arguments) for arguments in calls], node)
                return [await result if inspect.isawaitable(result) else result for result in results]
        except TimeoutError:
            if timeout.expired():
                raise TimeoutError(f"no answer within {self._timeout:g} s") from None
            raise
        except (asyncio.CancelledError, SystemExit) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError(f"it raised {error!r}") from error

    async def _on_thread(self, function: Callable[[], list[Any]], node: str) -> list[Any]:
        self._stuck = {name: thread for name, thread in self._stuck.items() if thread.is_alive()}
        if node in self._stuck or len(self._stuck) >= _MOST_STUCK_THREADS:
            raise TimeoutError("an earlier call has not returned")
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        results: list[Any] = []
        errors: list[BaseException] = []

        def work() -> None:
            try:
                results.extend(function())
            except BaseException as error:
                errors.append(error)
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(done.set)

        # Not an executor, whose threads would keep the process from exiting.
        thread = threading.Thread(target=work, name="plugin", daemon=True)
        thread.start()
        try:
            await done.wait()
        except asyncio.CancelledError:
            self._stuck[node] = thread
            raise
        if errors:
            raise errors[0] if isinstance(errors[0], Exception) else RuntimeError(f"it raised {errors[0]!r}")
        return results
