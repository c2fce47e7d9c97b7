"""Takes each move through `reserve` and `permit`, and tells the plugins how it ended.

This runs beside the workers, so a plugin that holds one move keeps no other from being written.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from shuffler.api.objects import Node, Scheduler
from shuffler.cache.state import ClusterState
from shuffler.partitions.changes import MoveChanged
from shuffler.partitions.moves import Moves
from shuffler.plugins.framework import Framework
from shuffler.plugins.handle import Handle
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Done, Failure, Result, Retry, Wait, Waitlist
from shuffler.runtime.supervision import Tasks

log = Log(__name__)

_MOST_ATTEMPTS = 256  # In each lane.
_LANES = {True: "a permit for a move from a live owner", False: "a permit for any other move"}
_LAST_WORDS = 1.0  # The time that `unreserve` gets when the process stops.


@dataclass(slots=True)
class _Attempt:
    framework: Framework
    node: Node
    target: Scheduler
    lane: str
    landed: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)  # The move is made, or called off.


class Permits:
    def __init__(self, state: ClusterState, moves: Moves, waitlist: Waitlist) -> None:
        self._state = state
        self._moves = moves
        self._waitlist = waitlist
        self._attempts: dict[str, _Attempt] = {}  # One a node, until its last plugin has been told.
        self._tasks = Tasks()
        self.run = self._tasks.run
        self._running = Counter[str]()
        state.changes.subscribe(self._follow, MoveChanged)

    def check(self, node: Node) -> Result:
        """Done if nothing stands in the way of a write. A handoff under way has been permitted."""
        record, framework = self._moves[node.name], self._state.policy.framework
        if record.move is None or record.permitted or (record.handoff and record.under_way):
            return Done()
        if record.denial:
            log.recurring("A move was denied; retrying with backoff", node=node.name, why=record.denial)
            self._moves.set_verdict(node.name, permitted=False)
            return Retry(Failure.DENIED)
        if node.name in self._attempts:
            return Wait()
        if not framework.sees_moves:
            return Done()
        lane = _LANES[record.move.reason.disruptive and node.owner is not None]
        if self._running[lane] >= _MOST_ATTEMPTS:
            return Wait(lane)
        self._running[lane] += 1
        attempt = _Attempt(framework, node, self._state.schedulers[record.move.target], lane)
        self._attempts[node.name] = attempt
        self._tasks.set(node.name, partial(self._attend, attempt))
        return Wait()

    def _follow(self, change: MoveChanged) -> None:
        name, ledger = change.name, self._moves.ledger
        if (attempt := self._attempts.get(name)) and not attempt.ended.is_set():
            move = ledger.moves.get(name)
            if move is None or move.target != attempt.target.name:
                attempt.landed = name in ledger and ledger.owner(name) == attempt.target.name
                attempt.ended.set()

    async def _attend(self, attempt: _Attempt) -> None:
        state, framework, node, target = self._state, attempt.framework, attempt.node, attempt.target
        reserved: list[Handle] = []
        try:
            denial = await framework.admit(node, target, reserved, attempt.ended.is_set)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WORDS):
                    await framework.unreserve(node, target, reserved)
            raise
        if not attempt.ended.is_set():
            self._moves.set_verdict(node.name, permitted=denial is None, denial=denial)
            state.changes.emit(MoveChanged(node.name))
        if denial is None:
            await attempt.ended.wait()
        if denial is None and attempt.landed:
            await framework.post_bind(node, target)
        else:
            await framework.unreserve(node, target, reserved)

        del self._attempts[node.name]
        self._running[attempt.lane] -= 1
        state.changes.emit(MoveChanged(node.name))
        self._waitlist.wake(attempt.lane, 1 if self._running[attempt.lane] else None)
