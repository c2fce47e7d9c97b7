"""A forecast in figures, for `shuffler plan` and the web page."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from maintainer import EnqueueReason, Pool
from shuffler.inspection.forecast import forecast
from shuffler.inspection.survey import Survey
from shuffler.inspection.what_if import WhatIf
from shuffler.partitions.planning.plan import Plan
from shuffler.partitions.planning.pools import describe_pool
from shuffler.reporting.summary import Partition, Summary
from shuffler.runtime.environment import in_batches


class PoolRow(Struct, frozen=True):
    pool: str
    scheduler: str
    nodes: int
    target: int


class MoveRow(Struct, frozen=True, gc=False):
    node: str
    source: str | None = msgspec.field(name="from")
    to: str
    reason: EnqueueReason
    cause: str


class PlanReport(Struct, frozen=True, rename="camel"):
    schedulers: list[Partition]
    pools: list[PoolRow]  # Empty if all nodes are in one pool.
    moves: list[MoveRow]
    cause: str | None
    tolerated: int  # Further moves that an exact plan would make.
    unplaceable: int
    state_source: str
    warnings: list[str]
    policy_source: str
    summary: list[str]  # The figures above, in sentences.


async def report(found: Survey, what_if: WhatIf) -> PlanReport:
    """Targets are the sizes after the moves."""
    ahead = await forecast(*what_if.apply(found))
    ledger, found = ahead.ledger, ahead.survey
    present, moves = Counter[tuple[Pool, str | None]](ledger.pool_loads), []
    async for name in in_batches(sorted(ledger.moves)):
        move, owner, pool = ledger.moves[name], ledger.owner(name), ledger.node_class(name).pool
        present[pool, move.target] -= 1
        present[pool, owner] += 1
        moves.append(MoveRow(name, owner, move.target, move.reason, move.cause))
    pools = [
        PoolRow(describe_pool(pool), name, present[pool, name], ledger.pool_loads.get((pool, name), 0))
        for pool, name in sorted((pool, name) for pool, name in present if name)
    ]
    return PlanReport(
        Summary(found.schedulers, found.states, ledger.sizes, ledger.loads).partitions,
        pools if len({row.pool for row in pools}) > 1 else [],
        moves,
        ahead.plan.cause,
        ahead.plan.unmade,
        ahead.plan.snapshot.unplaceable(),
        found.state_source,
        ahead.warnings(),
        found.configuration.source,
        list(_in_sentences(ahead.plan, found, len(moves))),
    )


def _in_sentences(plan: Plan, found: Survey, moves: int) -> Iterator[str]:
    yield f"Moves: {moves}" + (f", because {plan.cause}." if moves and plan.cause else ".")
    if plan.unmade:
        yield f"An exact plan would make {plan.unmade} more, but the drift is within the tolerance."
    if unplaceable := plan.snapshot.unplaceable():
        yield f"Nodes that no Active scheduler may take: {unplaceable}."
    if found.configuration.caveat:
        yield found.configuration.caveat
        if found.balanced:
            yield "With that, and with the cluster as it is, the controller has no move to make."
