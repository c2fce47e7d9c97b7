"""Notices nodes whose owner something else keeps rewriting, so that we do not fight it at full speed."""

from collections import OrderedDict

from shuffler.timing import backoff, now

_FIRST_BACKOFF = 1.0
_LONGEST_BACKOFF = 300.0
_MEMORY = 2 * _LONGEST_BACKOFF


class Contention:
    def __init__(self) -> None:
        self._overwrites: OrderedDict[str, tuple[int, float]] = OrderedDict()  # Count and time, oldest first.

    def overwritten(self, node: str) -> float:
        """Note one more foreign write, and return how long to leave the node alone. Once is no fight."""
        while self._overwrites and next(iter(self._overwrites.values()))[1] < now() - _MEMORY:
            self._overwrites.popitem(last=False)
        count, _ = self._overwrites.pop(node, (0, 0))
        self._overwrites[node] = count + 1, now()
        return backoff(count, _FIRST_BACKOFF, _LONGEST_BACKOFF) if count else 0
