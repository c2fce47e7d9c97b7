"""Who owns what, as the API server tells it. The demo checks the controller, so it shares no sums with it."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

Owners = Mapping[str, str | None]
"""Each machine's owner, by name."""


@dataclass(frozen=True)
class Change:
    """What one step of a story did."""

    before: Owners
    after: Owners
    schedulers: Collection[str]
    """Those that may own nodes afterwards."""
    moves: int
    """Every change of owner that the watch saw, so a machine that moved twice counts twice."""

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
