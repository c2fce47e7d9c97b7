"""A table with several values for each key."""

from collections.abc import Collection
from typing import TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")


class Index(dict[_K, dict[_V, None]]):
    """A key's values keep the order in which they came. A key goes with its last value."""

    def of(self, key: _K) -> Collection[_V]:
        return self.get(key, ())

    def set(self, key: _K, value: _V, present: bool) -> None:
        if present:
            self.setdefault(key, {})[value] = None
        elif values := self.get(key):
            values.pop(value, None)
            if not values:
                del self[key]
