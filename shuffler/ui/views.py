"""What the page shows, read from a running controller without holding it up."""

import asyncio

from msgspec import to_builtins

from maintainer import SchedulerState
from shuffler.errors import InputError
from shuffler.inspection.explanation import Explanation, explain, explain_node, standings
from shuffler.inspection.forecast import Forecast, forecast
from shuffler.inspection.live import live_survey
from shuffler.inspection.plan import report
from shuffler.inspection.pod_explanation import PodExplanation, explain_pod
from shuffler.inspection.pods import read_pod
from shuffler.inspection.what_if import WhatIf, require
from shuffler.node_shuffler import NodeShuffler
from shuffler.partitions.planning.pools import describe_pool
from shuffler.runtime.supervision import run_all
from shuffler.ui.node_map import NodeMap, node_map
from shuffler.ui.overview import describe_entry, overview
from shuffler.ui.probe import api_probe
from shuffler.ui.revision import Revision
from shuffler.ui.search import search
from shuffler.ui.waiting import waiting_pods

_MOST_MOVES = 200


class Views:
    def __init__(self, shuffler: NodeShuffler) -> None:
        self._shuffler = shuffler
        self._state, self._client, self._ledger = shuffler.state, shuffler.client, shuffler.state.ledger
        self._revision = Revision(self._state)
        self._probe = api_probe(self._client)
        self._waiting = waiting_pods(self._state, self._client)

    async def run(self) -> None:
        await run_all(self._probe.run, self._waiting.run)

    async def overview(self) -> dict[str, object]:
        self._probe.latest()
        waiting = self._waiting.latest()
        return await overview(self._shuffler) | {
            "revision": str(self._revision),
            "apiProblem": self._probe.problem,
            "waiting": waiting and waiting.report,
            "waitingProblem": self._waiting.problem,
        }

    async def map(self, known_layout: str) -> NodeMap:
        return await node_map(self._state, self._shuffler.reporter.mistakes.pins, known_layout)

    async def cell(self, pool: str, owner: str | None) -> list[str]:
        """The names behind one block of the overview's map, those that are still arriving last."""
        names = [
            name
            for (group, destination), nodes in self._ledger.cells.items()
            if destination == owner and describe_pool(group.pool) == pool
            for name in nodes
        ]
        moving = set(self._ledger.moves)
        return await asyncio.to_thread(sorted, names, key=lambda name: (name in moving, name))

    async def search(self, text: str) -> dict[str, object]:
        return await search(text, self._ledger, self._waiting, self._client)

    async def node(self, name: str) -> Explanation:
        state, name = self._state, name.removeprefix("node/")
        if name not in self._ledger:
            await asyncio.to_thread(require, "node", name, list(self._ledger))
        node, decision = state.machines.primary(name), state.eligibility.decision(name)
        if node and decision and self._all_is_planned():
            refusal = self._shuffler.reporter.progress.refusal
            return explain(node, decision, self._ledger, state.states, state.schedulers, refusal=refusal)
        return explain_node(await self._forecast(WhatIf()), name)

    async def pod(self, name: str) -> PodExplanation:
        namespace, slash, name = name.partition("/")
        if not slash:
            raise InputError("name a pod as NAMESPACE/NAME")
        pod = await read_pod(self._client, namespace, name)
        found = await live_survey(self._state, self._shuffler.summary())
        return await asyncio.to_thread(explain_pod, pod, found)

    async def decision(self, number: str, node: str | None) -> dict[str, object]:
        """Another process gives the same numbers to other moves, so an address has the node too."""
        entries = self._shuffler.reporter.history.entries
        entry = next((e for e in entries if str(e.number) == number and node in (None, e.node)), None)
        if entry is None or entry.decision is None:
            raise InputError("the trace of that decision is no longer kept")
        states = self._state.states  # It forgets a deleted scheduler once that has no nodes.
        asked = {name: states.get(name, SchedulerState.INACTIVE) for name in entry.decision.asked}
        trace = [step._asdict() for step in entry.decision.trace]
        return describe_entry(entry) | {"schedulers": standings(entry.decision, asked), "trace": trace}

    async def what_if(self, what_if: WhatIf) -> dict[str, object]:
        planned = await report(await self._forecast(what_if))
        count = len(planned.moves)
        del planned.moves[_MOST_MOVES:]
        return {**to_builtins(planned), "moveCount": count}

    def _all_is_planned(self) -> bool:
        """The ledger holds every move that is to come, so a forecast would add nothing."""
        state = self._state
        planned = state.rebalance.settled and state.rebalance.moves_valid and state.eligibility.ready
        return planned and state.may_act and not (state.pause or self._shuffler.reporter.progress.deferred)

    async def _forecast(self, what_if: WhatIf) -> Forecast:
        found = await live_survey(self._state, self._shuffler.summary())
        policy = self._state.policy
        imagined, changes = what_if.apply(found, policy)
        return await forecast(imagined, policy, changes)
