"""Who owns what, as the API server tells it, and sums of our own to check a controller without a policy."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

Owners = Mapping[str, str | None]
"""Each machine's owner, by name."""

Goal = Callable[[Owners], int]
"""The fewest moves that make these partitions fair."""


@dataclass(frozen=True)
class Change:
    """What one step of a story did."""

    before: Owners
    after: Owners
    schedulers: Collection[str]
    """Those that may own nodes afterwards."""
    moves: int
    """Every change of owner that the watch saw, so a machine that moved twice counts twice."""
    fewest: int
    unmade: int
    """Moves still wanted when the demo stopped waiting. A plugin may deny a move."""

    def size(self, scheduler: str) -> int:
        return sum(owner == scheduler for owner in self.after.values())

    def kept(self, scheduler: str) -> int:
        return sum(owner == scheduler == self.before.get(name) for name, owner in self.after.items())

    def lost(self, scheduler: str) -> int:
        return sum(owner == scheduler for owner in self.before.values()) - self.kept(scheduler)


def fewest_moves(owners: Owners, schedulers: Collection[str]) -> int:
    """The moves without which these schedulers cannot have equal shares, give or take one."""
    sizes = Counter(owners.values())
    share, spare = divmod(len(owners), len(schedulers))
    largest_first = sorted((sizes[name] for name in schedulers), reverse=True)
    return len(owners) - sum(min(size, share + (rank < spare)) for rank, size in enumerate(largest_first))
