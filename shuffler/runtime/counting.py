"""Counters that hold no zeros, so that they shrink with what they count."""

from collections import Counter
from typing import TypeVar

_K = TypeVar("_K")
_Outer = TypeVar("_Outer")


def add(counter: Counter[_K], key: _K, change: int) -> None:
    if total := counter.get(key, 0) + change:
        counter[key] = total
    else:
        counter.pop(key, None)


def add_within(counters: dict[_Outer, Counter[_K]], outer: _Outer, inner: _K, change: int) -> None:
    """An empty counter goes too."""
    if (counter := counters.get(outer)) is None:
        counter = counters[outer] = Counter()
    add(counter, inner, change)
    if not counter:
        del counters[outer]
