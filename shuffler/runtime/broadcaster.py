"""Delivers each change to those who have subscribed to its type."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

_Change = TypeVar("_Change")


class Broadcaster:
    """Every handler has run when `emit` returns, whoever calls it. Their order is not promised.

    So a handler must not change what another handler of the same change reads. It notes a name or wakes its
    task. The simulation shuffles the handlers to hold us to that.
    """

    def __init__(self) -> None:
        self._handlers: dict[type, list[Callable[[Any], None]]] = defaultdict(list)

    def subscribe(self, handler: Callable[[_Change], None], *kinds: type[_Change]) -> None:
        for kind in kinds:
            self._handlers[kind].append(handler)

    def emit(self, change: object) -> None:
        for handler in self._handlers[type(change)]:
            handler(change)
