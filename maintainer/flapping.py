"""Remembers the names that keep losing their nodes, and how long each must stay before it gets more."""

from msgspec import Struct

# In scheduler timeouts.
_LONGEST_STAY = 8
_MEMORY = 30

MOST_NAMES = 1000


class _History(Struct):
    at: float  # When it last lost its nodes, or was last kept waiting.
    next_stay: float
    stay: float = 0.0  # What it has yet to serve, in one piece.


class Flapping:
    """One loss is a restart, and costs nothing. The second costs a timeout, and each further one doubles it.

    It outlasts the maintainer's own records, which go with a deleted scheduler's last node.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._histories: dict[str, _History] = {}  # In the order of `at`.

    def stay(self, name: str) -> float:
        """How long this name must beat without a break before it gets nodes again."""
        return history.stay if (history := self._histories.get(name)) else 0.0

    def lost_nodes(self, name: str, now: float) -> None:
        if history := self._histories.get(name):
            history.stay = history.next_stay
            history.next_stay = min(2 * history.stay, _LONGEST_STAY * self._timeout)
            self.remember(name, now)
        else:
            self._histories[name] = _History(now, next_stay=self._timeout)
        self.forget_old(now)

    def remember(self, name: str, now: float) -> None:
        self._histories[name] = history = self._histories.pop(name)
        history.at = now

    def admit(self, name: str) -> None:
        if history := self._histories.get(name):
            history.stay = 0.0

    def forget_old(self, now: float) -> None:
        while self._histories:
            name, oldest = next(iter(self._histories.items()))
            if len(self._histories) <= MOST_NAMES and now < oldest.at + _MEMORY * self._timeout:
                return
            del self._histories[name]
