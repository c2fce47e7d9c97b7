"""A cache that is bounded in bytes. A bound on entries is none when one annotation may have 256 KiB."""

import sys
from typing import Any, TypeVar
from weakref import WeakValueDictionary

_K = TypeVar("_K")
_V = TypeVar("_V")
_SLOT_BYTES = 64
_in_use = WeakValueDictionary[int, Any]()  # By hash, since a key that is the value would keep it alive.


class Cache(dict[_K, _V]):
    """It starts afresh when it is full, so a hit costs no more than in a dict.

    Bytes are counted as they come in, and not given back when an entry is replaced.
    """

    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._most_bytes = most_bytes
        self._bytes = 0

    def put(self, key: _K, value: _V, size: int) -> _V:
        self.make_room(size + _SLOT_BYTES)
        self[key] = value
        return value

    def make_room(self, size: int) -> None:
        """Also for a value that grows in place."""
        if self._bytes + size > self._most_bytes:
            self.clear()
        self._bytes += size

    def clear(self) -> None:
        super().clear()
        self._bytes = 0


class Interned(Cache[str, str]):
    """`interned[text]` is the one copy of `text`. Not `sys.intern`, whose strings Python 3.12 never frees."""

    def __missing__(self, text: str) -> str:
        return self.put(text, text, sys.getsizeof(text))


def one_copy(value: _V) -> _V:
    """The copy of an immutable value that is in use already, if any. It is freed with its last user."""
    copy: _V = _in_use.setdefault(hash(value), value)
    return copy if copy == value else value
