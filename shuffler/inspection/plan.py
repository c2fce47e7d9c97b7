"""A forecast in figures, for `shuffler plan` and the web page."""

from collections import Counter

import msgspec
from msgspec import Struct

from maintainer import EnqueueReason, Pool, SchedulerState
from shuffler.inspection.forecast import Forecast
from shuffler.partitions.planning.pools import describe_pool
from shuffler.runtime.environment import in_batches


class SchedulerRow(Struct, frozen=True):
    name: str
    state: SchedulerState
    nodes: int
    target: int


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
    schedulers: list[SchedulerRow]
    pools: list[PoolRow]  # Empty if all nodes are in one pool.
    moves: list[MoveRow]
    cause: str | None
    tolerated: int  # Further moves that an exact plan would make.
    unplaceable: int
    state_source: str
    warnings: list[str]
    policy_source: str
    summary: list[str]  # The figures above, in sentences.


async def report(ahead: Forecast) -> PlanReport:
    """Targets are the sizes after the moves."""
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
        [
            SchedulerRow(name, state, ledger.sizes.get(name, 0), ledger.loads.get(name, 0))
            for name, state in sorted(ahead.review.snapshot.states.items())
            if name in found.schedulers or name in ledger.sizes or name in ledger.loads
        ],
        pools if len({row.pool for row in pools}) > 1 else [],
        moves,
        ahead.review.cause,
        ahead.review.unmade,
        ahead.review.snapshot.unplaceable(),
        found.state_source,
        ahead.warnings(),
        found.provenance.source,
        _summary(ahead, len(moves)),
    )


def _summary(ahead: Forecast, moves: int) -> list[str]:
    review, found = ahead.review, ahead.survey
    lines = [f"Moves: {moves}" + (f", because {review.cause}." if moves and review.cause else ".")]
    if review.unmade:
        lines.append(f"An exact plan would make {review.unmade} more, but the drift is within the tolerance.")
    if unplaceable := review.snapshot.unplaceable():
        lines.append(f"Nodes that no Active scheduler may take: {unplaceable}.")
    if caveat := found.provenance.caveat:
        lines.append(caveat)
        if found.balanced:
            lines.append("With that, and with the cluster as it is, the controller has no move to make.")
    return lines
