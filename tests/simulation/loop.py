"""An event loop on virtual time, whose callbacks belong to processes that can be frozen or killed.

`looptime` can do neither, and polls a real selector on every turn.
"""

import asyncio
import heapq
import itertools
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from random import Random

from shuffler.runtime.environment import Environment
from tests.simulation.subscribers import ShuffledBroadcaster

_PROCESS = ContextVar("process")
_MOST_TURNS_AT_ONE_INSTANT = 100_000


class Process:
    """Whatever runs in `context`, and every task that it starts."""

    def __init__(self):
        self.context = Context()
        self.context.run(_PROCESS.set, self)
        self._held = None  # While frozen, the callbacks that have become due.
        self._steps_left, self._interruption = 0, None

    @property
    def frozen(self):
        return self._held is not None

    def freeze(self):
        self._held = self._held or []

    def thaw(self):
        held, self._held = self._held or (), None
        asyncio.get_running_loop()._ready.extend(held)

    def interrupt(self, steps, action):
        """Calls `action` at whichever await this process has reached after so many more callbacks."""
        self._steps_left, self._interruption = steps, action

    def step(self, handle):
        if self._held is not None:
            self._held.append(handle)
            return
        handle._run()
        self._steps_left -= 1
        if self._steps_left == 0:
            self._interruption()


@dataclass(frozen=True)
class VirtualEnvironment(Environment):
    """Work on a thread takes time, and reads its input at any moment of that, while the loop goes on."""

    shortest_thread: float = 0
    longest_thread: float = 0.1
    order: Random = field(default_factory=lambda: Random(0))  # Of the subscribers.
    same_races: bool = False

    def broadcaster(self):
        return ShuffledBroadcaster(self.order, self.same_races)

    async def on_thread(self, work):
        await asyncio.sleep(self.random.uniform(self.shortest_thread, self.longest_thread) / 2)
        result = work()
        await asyncio.sleep(self.random.uniform(self.shortest_thread, self.longest_thread) / 2)
        return result


class _NumberedTask(asyncio.Task):
    """A TaskGroup cancels its tasks in the order of a set, which would else follow their addresses."""

    def __init__(self, loop, coroutine, **options):
        self._number = next(loop.task_numbers)
        super().__init__(coroutine, loop=loop, **options)

    def __hash__(self):
        return self._number


class VirtualLoop(asyncio.BaseEventLoop):
    """Has no sockets or threads. Timers for the same instant fire in the order in which they were set."""

    def __init__(self):
        super().__init__()
        self._now, self._turns = 0.0, 0
        self._timers, self._order = [], itertools.count()
        self.task_numbers = itertools.count()
        self.set_task_factory(_NumberedTask)

    def time(self):
        return self._now

    def call_at(self, when, callback, *args, context=None):
        timer = asyncio.TimerHandle(when, callback, args, self, context)
        heapq.heappush(self._timers, (when, next(self._order), timer))
        return timer

    def _write_to_self(self):
        """Nothing ever blocks, so there is nothing to wake."""

    def _run_once(self):
        ready, timers = self._ready, self._timers
        while not ready:
            assert timers, "every task waits, and no timer is set"
            when, _, timer = heapq.heappop(timers)
            if not timer._cancelled:
                ready.append(timer)
                if when > self._now:
                    self._now, self._turns = when, 0
        self._turns += 1
        if self._turns == _MOST_TURNS_AT_ONE_INSTANT:
            raise AssertionError(f"a task spins at {self._now:.3f} s")
        for _ in range(len(ready)):
            handle = ready.popleft()
            if handle._cancelled:
                continue
            if process := handle._context.get(_PROCESS):
                process.step(handle)
            else:
                handle._run()
