"""What the page shows, read from a running controller without holding it up."""

import asyncio
from collections import Counter
from itertools import islice

from msgspec import to_builtins

from maintainer import Pool, SchedulerState
from shuffler.errors import InputError
from shuffler.inspection.explanation import Explanation, explain, standings
from shuffler.inspection.forecast import forecast
from shuffler.inspection.loans import LoanRow
from shuffler.inspection.plan import report
from shuffler.inspection.survey import Survey
from shuffler.inspection.what_if import WhatIf, require
from shuffler.node_shuffler import NodeShuffler
from shuffler.planning.pools import describe_pool
from shuffler.plugins.framework import SchedulerSet
from shuffler.runtime.environment import in_batches
from shuffler.runtime.timing import now

_RECENT = 50
_MOST_MATCHES = 20
_MOST_MOVES = 200
_MOST_LOANS = 50


class Views:
    def __init__(self, shuffler: NodeShuffler) -> None:
        self._shuffler = shuffler
        self._maintainer = shuffler.maintainer
        self._ledger = shuffler.maintainer.ledger

    async def overview(self) -> dict[str, object]:
        """Counts only, so its cost does not grow with the nodes. A standby knows no targets or pools."""
        arriving = Counter[tuple[Pool, str | None]]()
        async for name in in_batches(list(self._ledger.moves)):
            if (move := self._ledger.moves.get(name)) and not move.reason.of_loan:
                arriving[self._ledger.group(name).pool, move.target] += 1
        shuffler, summary = self._shuffler, self._shuffler.summary()
        targets = {partition.name: partition.target for partition in summary.partitions} if summary else {}
        pending = summary.loans.pending if summary else {}
        schedulers = [
            {
                "name": name,
                "state": state,
                "description": self._maintainer.describe(name),
                "nodes": self._ledger.sizes.get(name, 0),
                "target": targets.get(name),
                "heartbeatAge": self._maintainer.heartbeat_age(name, now()),
                "group": each.spec.group if (each := shuffler.schedulers.get(name)) else None,
                "lent": self._ledger.lent.get(name, 0),
                "borrowed": self._ledger.borrowed.get(name, 0),
                "pending": pending[name].states if name in pending else None,
            }
            for name, state in sorted(self._maintainer.states.items())
            if name in shuffler.schedulers or name in self._ledger.sizes
        ]
        cells = sorted(self._ledger.pool_loads.items(), key=lambda cell: (cell[0][0], cell[0][1] or ""))
        return {
            "leading": shuffler.leading,
            "leader": shuffler.election.leader,
            "dryRun": shuffler.settings.dry_run,
            "paused": shuffler.election.pause,
            "problem": shuffler.problem,
            "nodes": len(self._ledger),
            "unowned": summary.unowned if summary else None,
            "imbalance": summary.imbalance if summary else None,
            "refusal": summary.refusal if summary else None,
            "schedulers": schedulers,
            "loansProblem": shuffler.state.pods.problem,
            "loanCount": len(self._ledger.homes),
            "loans": [
                LoanRow.of(name, self._ledger.owner(name), shuffler.state.loans.stored[name].loan)
                for name in islice(self._ledger.homes, _MOST_LOANS)
            ],
            "map": [
                {
                    "pool": describe_pool(pool),
                    "owner": owner,
                    "nodes": count,
                    "arriving": arriving[pool, owner],
                }
                for (pool, owner), count in cells
            ],
            "decisions": [
                {"number": e.number, "time": e.time, "node": e.node, "from": e.source, "to": e.move.target}
                | {"reason": e.move.reason, "cause": e.move.cause}
                for e in islice(shuffler.reporter.history.entries, _RECENT)
            ],
        }

    async def cell(self, pool: str, owner: str | None) -> list[str]:
        """The names behind one block of the map, those that are still arriving last."""
        names = [
            name
            for (group, destination), nodes in self._ledger.cells.items()
            if destination == owner and describe_pool(group.pool) == pool
            for name in nodes
        ]
        moving = {name for name, move in self._ledger.moves.items() if not move.reason.of_loan}
        return await asyncio.to_thread(sorted, names, key=lambda name: (name in moving, name))

    async def search(self, text: str) -> dict[str, object]:
        text = text.strip().lower()
        matches = [name async for name in in_batches(list(self._ledger)) if text in name]
        return {"total": len(matches), "names": (await asyncio.to_thread(sorted, matches))[:_MOST_MATCHES]}

    async def node(self, name: str) -> Explanation:
        shuffler = self._shuffler
        if (node := shuffler.machines.primary(name)) is None:
            await asyncio.to_thread(require, "node", name, list(self._ledger))
        if not (node and shuffler.leading):
            raise InputError("only the leader knows what is planned for a node")
        scheduler_set = SchedulerSet.of(shuffler.schedulers, self._maintainer.states)
        decision = shuffler.state.eligibility.decision(name) or await shuffler.policy.framework.decide(
            node, scheduler_set
        )
        if (node := shuffler.machines.primary(name)) is None:
            raise InputError(f"the node {name} has just been deleted")
        progress, states = shuffler.reporter.progress, self._maintainer.states
        return explain(
            node, decision, self._ledger, states, deferred=bool(progress.deferred), refusal=progress.refusal
        )

    async def decision(self, number: str) -> dict[str, object]:
        entry = next(
            (each for each in self._shuffler.reporter.history.entries if str(each.number) == number), None
        )
        if entry is None or entry.decision is None:
            raise InputError("the trace of that decision is no longer kept")
        states = self._maintainer.states  # It forgets a deleted scheduler once that has no nodes.
        asked = {name: states.get(name, SchedulerState.INACTIVE) for name in entry.decision.asked}
        trace = [step._asdict() for step in entry.decision.trace]
        return {"node": entry.node, "schedulers": standings(entry.decision, asked), "trace": trace}

    async def what_if(self, what_if: WhatIf) -> dict[str, object]:
        shuffler = self._shuffler
        if shuffler.problem:
            raise InputError(f"the controller is not ready: {shuffler.problem}")
        nodes = {n: m async for n in in_batches(list(self._ledger)) if (m := shuffler.machines.get(n))}
        states, source = dict(self._maintainer.states), "the controller's own watch"
        found = Survey(dict(shuffler.schedulers), states, source, nodes, pause=shuffler.election.pause)
        imagined, changes = what_if.apply(found, shuffler.policy)
        planned = await report(await forecast(imagined, shuffler.policy, changes))
        count = len(planned.moves)
        del planned.moves[_MOST_MOVES:], planned.loans[_MOST_LOANS:]
        return {**to_builtins(planned), "moveCount": count}
