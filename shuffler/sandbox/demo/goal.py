"""When a step of the story is over, and how few moves could have got it there."""

from collections.abc import Collection
from dataclasses import replace

from maintainer import Ledger, SchedulerState
from shuffler.errors import ShufflerError
from shuffler.inspection.forecast import forecast
from shuffler.inspection.survey import Survey
from shuffler.partitions.planning.planner import Snapshot, solve
from shuffler.policy.source import Policy
from shuffler.sandbox.demo.partitions import Goal, Owners


async def goal_of_policy(found: Survey, policy: Policy, beating: Collection[str]) -> Goal:
    """Asks the plugins once. Under a policy no plain sum gives the fewest moves, so the planner does."""
    states = {
        name: SchedulerState.ACTIVE if name in beating else SchedulerState.INACTIVE
        for name in found.schedulers
    }
    ahead = await forecast(replace(found, states=states), policy)
    if failures := [decision.failure for decision in ahead.decisions.values() if decision.failure]:
        raise ShufflerError(failures[0])

    def moves_left(owners: Owners) -> int:
        ledger = Ledger()
        for name, decision in ahead.decisions.items():
            ledger.set_owner(name, owners.get(name))
            ledger.set_node_class(name, decision.group)
        return solve(Snapshot.of(ledger, ahead.review.snapshot.states, ahead.review.snapshot.weights)).moves

    return moves_left
