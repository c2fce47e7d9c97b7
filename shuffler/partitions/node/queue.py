"""The work queue: names of nodes, each once, with the reason that it needs work."""

import asyncio
import math
from collections import OrderedDict
from dataclasses import dataclass
from itertools import product

from maintainer import EnqueueReason
from shuffler.partitions.node.queue_metrics import QueueMetrics
from shuffler.runtime.environment import PRODUCTION, Environment
from shuffler.runtime.timing import NEVER, Wakeup, now

_GET_COST = 5  # A node's work, in items of a batch.
_BURST_SECONDS = 0.05  # Makes up for timers that fire late, so that the limit is also the rate reached.

_Lane = tuple[bool, EnqueueReason] | None  # Is it throttled? The nodes that keep failing share None.


@dataclass(frozen=True, slots=True)
class NodeToBeProcessed:
    name: str
    reason: EnqueueReason
    under_way: bool = False  # Its move has had its turn under the rate limit already.
    failing: bool = False  # Its writes keep failing, and each may hold a worker for long.

    @property
    def throttled(self) -> bool:
        return self.reason.disruptive and not self.under_way


def _lane(item: NodeToBeProcessed) -> _Lane:
    return None if item.failing else (item.throttled, item.reason)


class NodeQueue:
    """Hands out nodes by the urgency of their reason, and then in order of arrival.

    Only reasons that take a node from a live owner are throttled, and they wait here rather than in a
    worker, so a new node never finds all workers busy waiting. A name is never out twice at once: adding
    one that is out, or that is backing off, queues it for afterwards. The latest reason wins.

    Nodes whose writes keep failing go last, in order of arrival, or enough of them would starve all others.
    """

    def __init__(
        self,
        max_moves_per_second: float = math.inf,
        metrics: QueueMetrics | None = None,
        *,
        environment: Environment = PRODUCTION,
    ) -> None:
        self._environment = environment
        self._interval = 1 / max_moves_per_second
        self._next_move = -math.inf
        self._metrics = metrics or QueueMetrics()
        # Every queued name is in `_items`. It is also in its lane, unless it is out or backing off.
        self._items: dict[str, NodeToBeProcessed] = {}
        lanes: list[_Lane] = [*product((False, True), EnqueueReason), None]
        self._lanes = {lane: OrderedDict[str, float]() for lane in lanes}
        self._out: dict[str, float] = {}
        self._backing_off: dict[str, tuple[asyncio.TimerHandle, bool]] = {}  # With: from a disruptive move?
        self._getting = asyncio.Lock()  # Only one idle worker at a time watches the lanes.
        self._batch = 0
        self._news = Wakeup()
        self._metrics.follow(lambda: sum(map(len, self._lanes.values())), self._out.values)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, name: str) -> bool:
        return name in self._items

    def add(self, item: NodeToBeProcessed) -> None:
        previous = self._items.get(item.name)
        if previous == item:
            return
        if previous is None:
            self._metrics.adds.inc()
        self._leave_lane(item.name)
        self._items[item.name] = item
        if item.name in self._backing_off and self._backing_off[item.name][1] and item.reason.out_of_service:
            self.forget(item.name)  # Whatever held up a move from its owner, it has lost that owner now.
        self._offer(item.name)

    async def get(self) -> NodeToBeProcessed:
        """Wait for the next node. Call `done` when the work on it is over, however it ended."""
        async with self._getting:
            self._batch += _GET_COST
            if self._batch >= self._environment.batch_size:  # Work without I/O would starve the loop.
                self._batch = 0
                await asyncio.sleep(0)
            while (item := self._take()) is None:
                await self._news.wait(self._next_move if any(self._lanes.values()) else NEVER)
            return item

    def done(self, name: str) -> None:
        self._metrics.work_duration.observe(now() - self._out.pop(name))
        self._offer(name)

    def back_off(self, name: str, delay: float) -> None:
        """A retry. The caller counts the failures."""
        self._metrics.retries.inc()
        if delay:
            self.postpone(name, delay)

    def postpone(self, name: str, delay: float) -> None:
        """Do not hand this name out for `delay` seconds."""
        if name in self._backing_off:
            self._backing_off[name][0].cancel()
        self._leave_lane(name)
        timer = asyncio.get_running_loop().call_later(delay, self._resume, name)
        self._backing_off[name] = timer, name in self._items and self._items[name].reason.disruptive

    def discard(self, name: str) -> None:
        """Take a name off the queue. Its backoff stands, in case it comes back."""
        self._leave_lane(name)
        self._items.pop(name, None)

    def forget(self, name: str) -> None:
        """End a name's backoff, as when its node is gone."""
        if name in self._backing_off:
            self._backing_off[name][0].cancel()
            self._resume(name)

    def _leave_lane(self, name: str) -> None:
        if item := self._items.get(name):
            self._lanes[_lane(item)].pop(name, None)

    def _resume(self, name: str) -> None:
        del self._backing_off[name]
        self._offer(name)

    def _offer(self, name: str) -> None:
        if (item := self._items.get(name)) and name not in self._out and name not in self._backing_off:
            self._lanes[_lane(item)].setdefault(name, now())
            self._news.set()

    def _take(self) -> NodeToBeProcessed | None:
        time = now()
        for lane in filter(None, self._lanes.values()):
            if self._items[next(iter(lane))].throttled:
                if time < self._next_move:
                    continue
                self._next_move = max(self._next_move, time - _BURST_SECONDS) + self._interval
            name, since = lane.popitem(last=False)
            self._out[name] = time
            self._metrics.queue_duration.observe(time - since)
            return self._items.pop(name)
        return None
