"""What the page asks for once a second. It is counts only, so its cost does not grow with the nodes."""

from collections import Counter
from itertools import islice

from maintainer import Ledger, Pool
from shuffler.inspection.live import survey_without_nodes
from shuffler.node_shuffler import NodeShuffler
from shuffler.partitions.planning.pools import describe_pool
from shuffler.reporting.history import Entry
from shuffler.reporting.summary import Summary
from shuffler.runtime.environment import in_batches
from shuffler.runtime.timing import now
from shuffler.spelling import in_ranges

_RECENT = 50


async def overview(shuffler: NodeShuffler) -> dict[str, object]:
    """A standby knows no targets or pools."""
    state, election, ledger = shuffler.state, shuffler.election, shuffler.state.ledger
    blocks = await _blocks(ledger)
    summary = shuffler.summary()
    return {
        "time": state.clock(),
        "leading": shuffler.leading,
        "leader": election.leader,
        "identity": election.identity,
        "leaseProblem": election.problem,
        "dryRun": shuffler.settings.dry_run,
        "paused": state.pause,
        "pauseMeaning": state.pause and state.pause.meaning,
        "pauseNote": state.pause_note,
        "problem": shuffler.problem,
        "warnings": _warnings(shuffler, summary),
        "nodes": len(ledger),
        "unowned": summary.unowned if summary else None,
        "imbalance": summary.imbalance if summary else None,
        "refusal": summary.refusal if summary else None,
        "schedulers": _schedulers(shuffler, summary),
        "map": blocks,
        "decisions": [describe_entry(each) for each in islice(shuffler.reporter.history.entries, _RECENT)],
    }


def describe_entry(entry: Entry) -> dict[str, object]:
    move = {"from": entry.source, "to": entry.move.target, "reason": entry.move.reason}
    return {"number": entry.number, "time": entry.time, "node": entry.node, **move, "cause": entry.move.cause}


def _warnings(shuffler: NodeShuffler, summary: Summary | None) -> list[str]:
    """Those of `shuffler status`."""
    mistakes = [each.message for each in shuffler.reporter.mistakes.found]
    return [*survey_without_nodes(shuffler.state, summary).all_warnings(), *mistakes]


def _schedulers(shuffler: NodeShuffler, summary: Summary | None) -> list[dict[str, object]]:
    maintainer, ledger = shuffler.maintainer, shuffler.state.ledger
    targets = {partition.name: partition.target for partition in summary.partitions} if summary else {}
    backlogs = summary.groups.backlogs if summary else {}
    return [
        {
            "name": name,
            "state": state,
            "description": maintainer.describe(name),
            "nodes": ledger.sizes.get(name, 0),
            "target": targets.get(name),
            "heartbeatAge": maintainer.heartbeat_age(name, now()),
            "group": each.spec.group if (each := shuffler.schedulers.get(name)) else None,
            "adopts": in_ranges(each.spec.adopts or ()) if each else "",
            "pending": backlogs[name].states if name in backlogs else None,
        }
        for name, state in sorted(maintainer.states.items())
        if name in shuffler.schedulers or name in ledger.sizes
    ]


async def _blocks(ledger: Ledger) -> list[dict[str, object]]:
    arriving = Counter[tuple[Pool, str | None]]()
    async for name in in_batches(list(ledger.moves)):
        if move := ledger.moves.get(name):
            arriving[ledger.node_class(name).pool, move.target] += 1
    cells = sorted(ledger.pool_loads.items(), key=lambda cell: (cell[0][0], cell[0][1] or ""))
    return [
        {"pool": describe_pool(pool), "owner": owner, "nodes": count, "arriving": arriving[pool, owner]}
        for (pool, owner), count in cells
    ]
