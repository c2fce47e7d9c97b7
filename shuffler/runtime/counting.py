"""Counters that hold no zeros, so that they shrink with what they count."""

from collections import Counter
from typing import TypeVar

_K = TypeVar("_K")


def add(counter: Counter[_K], key: _K, change: int) -> None:
    if total := counter.get(key, 0) + change:
        counter[key] = total
    else:
        counter.pop(key, None)
