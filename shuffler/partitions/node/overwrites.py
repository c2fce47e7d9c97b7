"""Notices nodes that something else keeps rewriting, so that we do not fight it at full speed."""

from collections import OrderedDict

from shuffler.api import keys
from shuffler.api.objects import Node
from shuffler.cache.state import ClusterState
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.labels import Labels, mislabelled
from shuffler.partitions.node.queue import NodeQueue
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

log = Log(__name__)

# Twice the longest backoff. Each of our writes succeeds, so no move's record can count these.
_MEMORY = 600.0


class Overwrites:
    def __init__(self, state: ClusterState, moves: Moves, queue: NodeQueue) -> None:
        self._state = state
        self._ledger = moves.ledger
        self._queue = queue
        self._counts: OrderedDict[str, tuple[int, float]] = OrderedDict()  # With the time, oldest first.

    def observe(self, old: Node) -> None:
        """Call before the ledger follows the write."""
        node = self._state.machines.cached(old)
        if not (node and self._state.term and node.name in self._ledger and self._is_foreign(old, node)):
            return
        while self._counts and next(iter(self._counts.values()))[1] < now() - _MEMORY:
            self._counts.popitem(last=False)
        count = self._counts.pop(node.name, (0, 0))[0] + 1
        self._counts[node.name] = count, now()
        if delay := self._state.environment.backoff(Failure.OVERWRITTEN, count):
            log.recurring(
                "Something else keeps rewriting owners; backing off", node=node.name, owner=node.owner
            )
            self._queue.postpone(node.name, delay)

    def _is_foreign(self, old: Node, new: Node) -> bool:
        if old.owner != new.owner:
            return old.owner is not None and new.owner != self._ledger.destination(new.name)
        if keys.HANDOFF in old.annotations or keys.HANDOFF in new.annotations:
            return False
        return Labels.of(old) != Labels.of(new) and mislabelled(self._state, new, None)
