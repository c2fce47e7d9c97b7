"""What a step of a story did to the partitions, and how few moves could have done it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from maintainer import Ledger, SchedulerState
from shuffler.errors import ShufflerError
from shuffler.inspection.forecast import forecast
from shuffler.inspection.survey import Survey
from shuffler.partitions.planning.planner import Snapshot, solve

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


def fewest_moves(machines: Collection[str], schedulers: Collection[str], owners: Owners) -> int:
    """For equal shares, give or take one. The sum is the demo's own, so that it checks the planner."""
    sizes = Counter(map(owners.get, machines))
    share, spare = divmod(len(machines), len(schedulers))
    largest_first = sorted((sizes[name] for name in schedulers), reverse=True)
    return len(machines) - sum(min(size, share + (rank < spare)) for rank, size in enumerate(largest_first))


async def goal_of_policy(found: Survey, beating: Collection[str]) -> Goal:
    """Asks the plugins once. Under a policy no plain sum gives the fewest moves, so the planner does."""
    states = {
        name: SchedulerState.ACTIVE if name in beating else SchedulerState.INACTIVE
        for name in found.schedulers
    }
    ahead = await forecast(replace(found, states=states))
    if failures := [decision.failure for decision in ahead.decisions.values() if decision.failure]:
        raise ShufflerError(failures[0])

    def moves_left(owners: Owners) -> int:
        ledger = Ledger()
        for name, decision in ahead.decisions.items():
            ledger.set_owner(name, owners.get(name))
            ledger.set_node_class(name, decision.group)
        return solve(Snapshot.of(ledger, ahead.plan.snapshot.states, ahead.plan.snapshot.weights)).moves

    return moves_left
