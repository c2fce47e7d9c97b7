"""Runs code that is not ours under a timeout: async methods on the event loop, plain ones on a thread."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_MOST_STUCK_THREADS = 256


class _Abandoned(NamedTuple):
    done: asyncio.Event
    deadline: float | None


class Caller:
    """A thread cannot be stopped, so one that hangs is left behind, and its subject gets no second one.

    A subject is a method and a node, so that a `permit` that hangs still gets its `unreserve`.
    """

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._abandoned: dict[tuple[str, str], _Abandoned] = {}

    async def each(
        self, method: Callable[..., Any], calls: Sequence[Sequence[Any]], subject: tuple[str, str]
    ) -> list[Any]:
        """The results of several calls about one node, made in turn under one timeout."""
        await self._outwait(subject)
        try:
            async with asyncio.timeout(self._timeout) as timeout:
                if inspect.iscoroutinefunction(method):
                    return [await method(*arguments) for arguments in calls]
                results = await self._on_thread(
                    lambda: [method(*arguments) for arguments in calls], subject, timeout.when()
                )
                return [await result if inspect.isawaitable(result) else result for result in results]
        except TimeoutError:
            if timeout.expired():
                raise TimeoutError(f"no answer within {self._timeout:g} s") from None
            raise
        except (asyncio.CancelledError, SystemExit) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError(f"it raised {error!r}") from error

    async def _outwait(self, subject: tuple[str, str]) -> None:
        """A call that we lost interest in is not at fault before its own time is up."""
        if earlier := self._abandoned.get(subject):
            with suppress(TimeoutError):
                async with asyncio.timeout_at(earlier.deadline):
                    await earlier.done.wait()

    async def _on_thread(
        self, function: Callable[[], list[Any]], subject: tuple[str, str], deadline: float | None
    ) -> list[Any]:
        self._abandoned = {key: call for key, call in self._abandoned.items() if not call.done.is_set()}
        if subject in self._abandoned or len(self._abandoned) >= _MOST_STUCK_THREADS:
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
        threading.Thread(target=work, name="plugin", daemon=True).start()
        try:
            await done.wait()
        except asyncio.CancelledError:
            self._abandoned[subject] = _Abandoned(done, deadline)
            raise
        if errors:
            raise errors[0] if isinstance(errors[0], Exception) else RuntimeError(f"it raised {errors[0]!r}")
        return results
