"""Notices nodes that something else keeps rewriting, so that we do not fight it at full speed."""

from collections import OrderedDict
from collections.abc import Callable

from maintainer import Ledger
from shuffler.api import keys
from shuffler.api.objects import Node
from shuffler.controllers.node.queue import NodeQueue
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import backoff, now

log = Log(__name__)

_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 300.0
_MEMORY = 2 * _LONGEST_BACKOFF


class Contention:
    """`label` says what a node's label should be."""

    def __init__(self, ledger: Ledger, queue: NodeQueue, label: Callable[[Node], str | None]) -> None:
        self._ledger = ledger
        self._queue = queue
        self._label = label
        self._overwrites: OrderedDict[str, tuple[int, float]] = OrderedDict()  # Count and time, oldest first.

    def observe(self, old: Node, new: Node) -> None:
        """Call before the ledger hears of the change. One foreign write is no fight."""
        if new.name not in self._ledger or not self._is_foreign(old, new):
            return
        while self._overwrites and next(iter(self._overwrites.values()))[1] < now() - _MEMORY:
            self._overwrites.popitem(last=False)
        count, _ = self._overwrites.pop(new.name, (0, 0))
        self._overwrites[new.name] = count + 1, now()
        if count:
            log.recurring(
                "Something else keeps rewriting owners; backing off", node=new.name, owner=new.owner
            )
            self._queue.postpone(new.name, backoff(count, _FIRST_BACKOFF, _LONGEST_BACKOFF))

    def _is_foreign(self, old: Node, new: Node) -> bool:
        if old.owner != new.owner:
            return old.owner is not None and new.owner != self._ledger.destination(new.name)
        if keys.HANDOFF in old.annotations or keys.HANDOFF in new.annotations:
            return False
        return old.labels.get(keys.LABEL) != new.labels.get(keys.LABEL) != self._label(new)
