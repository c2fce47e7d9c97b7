"""Takes each move through `reserve` and `permit`, and tells the plugins how it ended.

This runs beside the workers, so a plugin that holds one move keeps no other from being written.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from maintainer import Ledger, Move
from shuffler.api.objects import Node, Scheduler
from shuffler.plugins.framework import Framework
from shuffler.plugins.handle import Handle
from shuffler.runtime.timing import Wakeup

_MOST_ATTEMPTS = 256  # Of moves from a live owner, and as many again of the others.
_LAST_WORDS = 1.0  # The time that `unreserve` gets when the process stops.


@dataclass(slots=True)
class _Attempt:
    framework: Framework
    node: Node
    scheduler: Scheduler
    disruptive: bool
    permitted: bool = False
    landed: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Binding:
    """`on_ready` is told a node to look at again, and `on_denial` a node and why it may not move."""

    def __init__(
        self, ledger: Ledger, on_ready: Callable[[str], None], on_denial: Callable[[str, str], None]
    ) -> None:
        self._ledger = ledger
        self._on_ready = on_ready
        self._on_denial = on_denial
        self._attempts: dict[str, _Attempt] = {}  # One a node, until its last plugin has been told.
        self._new: list[_Attempt] = []
        self._running = {True: 0, False: 0}  # This and the next are by `disruptive`.
        self._turned_away: dict[bool, dict[str, None]] = {True: {}, False: {}}
        self._wakeup = Wakeup()

    def permitted(self, name: str) -> bool:
        attempt = self._attempts.get(name)
        return attempt is not None and attempt.permitted and not attempt.ended.is_set()

    def clears(self, framework: Framework, node: Node, scheduler: Scheduler, move: Move) -> bool:
        """May the move be written? If not yet, this starts on it, and the node comes back by a callback."""
        self.update(node.name)
        if node.name in self._attempts:
            return self.permitted(node.name)
        if not framework.binds:
            return True
        disruptive = move.reason.disruptive
        if self._running[disruptive] >= _MOST_ATTEMPTS:
            self._turned_away[disruptive][node.name] = None
        else:
            self._running[disruptive] += 1
            self._attempts[node.name] = _Attempt(framework, node, scheduler, disruptive)
            self._new.append(self._attempts[node.name])
            self._wakeup.set()
        return False

    def update(self, name: str) -> None:
        """Call when a node's owner or pending move has changed."""
        if (attempt := self._attempts.get(name)) and not attempt.ended.is_set():
            move = self._ledger.moves.get(name)
            if move is None or move.target != attempt.scheduler.name:
                attempt.landed = name in self._ledger and self._ledger.owner(name) == attempt.scheduler.name
                attempt.ended.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._wakeup.wait()
                for attempt in self._new:
                    tasks.create_task(self._attend(attempt))
                self._new.clear()

    async def _attend(self, attempt: _Attempt) -> None:
        framework, node, scheduler = attempt.framework, attempt.node, attempt.scheduler
        reserved: list[Handle] = []
        try:
            denial = await framework.admit(node, scheduler, reserved, attempt.ended.is_set)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WORDS):
                    await framework.unreserve(node, scheduler, reserved)
            raise
        if denial is None:
            attempt.permitted = True
            self._on_ready(node.name)
            await attempt.ended.wait()
        elif not attempt.ended.is_set():
            self._on_denial(node.name, denial)
        if attempt.permitted and attempt.landed:
            await framework.post_bind(node, scheduler)
        else:
            await framework.unreserve(node, scheduler, reserved)

        del self._attempts[node.name]
        self._running[attempt.disruptive] -= 1
        self._on_ready(node.name)
        waiting = self._turned_away[attempt.disruptive]
        while waiting:
            del waiting[name := next(iter(waiting))]
            self._on_ready(name)
            if name in self._ledger.moves and self._running[attempt.disruptive]:
                break
