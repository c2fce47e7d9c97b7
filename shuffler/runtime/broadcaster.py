"""Delivers each change to those who have subscribed to its type."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, TypeVar

_Change = TypeVar("_Change")


class Broadcaster:
    """Handlers run in the order of subscription, before the event loop's next turn, and never re-entered:
    a change that a handler emits waits until the present one has reached everybody.
    """

    def __init__(self) -> None:
        self._handlers: dict[type, list[Callable[[Any], None]]] = defaultdict(list)
        self._pending: deque[object] = deque()  # The first is being delivered.

    def subscribe(self, handler: Callable[[_Change], None], *kinds: type[_Change]) -> None:
        for kind in kinds:
            self._handlers[kind].append(handler)

    def emit(self, change: object) -> None:
        pending = self._pending
        pending.append(change)
        if len(pending) > 1:
            return
        try:
            while pending:
                for handler in self._handlers[type(pending[0])]:
                    handler(pending[0])
                pending.popleft()
        finally:
            pending.clear()
