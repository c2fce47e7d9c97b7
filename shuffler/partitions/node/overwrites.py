"""Notices nodes that something else keeps rewriting, so that we do not fight it at full speed."""

from collections import OrderedDict

from shuffler.api import keys
from shuffler.cache.changes import NodeUpdated
from shuffler.cache.state import ClusterState
from shuffler.partitions.node.labels import Labels, mislabelled
from shuffler.partitions.node.queue import NodeQueue
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

log = Log(__name__)

_MEMORY = (
    600.0  # Twice the longest backoff. Each of our writes succeeds, so no move's record can count these.
)


class Overwrites:
    def __init__(self, state: ClusterState, queue: NodeQueue) -> None:
        self._state = state
        self._queue = queue
        self._counts: OrderedDict[str, tuple[int, float]] = OrderedDict()  # With the time, oldest first.

    def observe(self, change: NodeUpdated) -> None:
        if not (self._state.term and self._is_foreign(change)):
            return
        while self._counts and next(iter(self._counts.values()))[1] < now() - _MEMORY:
            self._counts.popitem(last=False)
        node = change.new
        count = self._counts.pop(node.name, (0, 0))[0] + 1
        self._counts[node.name] = count, now()
        if delay := self._state.environment.backoff(Failure.OVERWRITTEN, count):
            log.recurring(
                "Something else keeps rewriting owners; backing off", node=node.name, owner=node.owner
            )
            self._queue.postpone(node.name, delay)

    def _is_foreign(self, change: NodeUpdated) -> bool:
        old, new = change.old, change.new
        if old.owner != new.owner:
            return old.owner is not None and new.owner != change.destination
        if keys.HANDOFF in old.annotations or keys.HANDOFF in new.annotations:
            return False
        return Labels.of(old) != Labels.of(new) and mislabelled(self._state, new)
