"""What the page shows when asked: a node, a pod, a past decision or a what-if, as the commands would."""

import asyncio
from dataclasses import replace

from msgspec import to_builtins

from maintainer import SchedulerState
from shuffler.errors import InputError
from shuffler.inspection.explanation import Explanation, explain_node, standings
from shuffler.inspection.forecast import forecast
from shuffler.inspection.plan import report
from shuffler.inspection.pod_explanation import PodExplanation, explain_pod
from shuffler.inspection.survey import Survey
from shuffler.inspection.what_if import WhatIf, require
from shuffler.node_shuffler import NodeShuffler
from shuffler.runtime.environment import in_batches
from shuffler.ui.overview import Overview

_MOST_MOVES = 200


class Details:
    def __init__(self, shuffler: NodeShuffler, overview: Overview) -> None:
        self._state, self._client = shuffler.state, shuffler.client
        self._progress = shuffler.reporter.progress
        self._partitions = shuffler.partitions
        self._overview = overview

    async def node(self, name: str) -> Explanation:
        state, name = self._state, name.removeprefix("node/")
        machine, decision = state.machines.get(name), self._partitions.decision(name)
        if machine and decision and self._all_is_planned():
            found = replace(self._overview.survey(), nodes={name: machine})
            return explain_node(found, name, decision, self._partitions.ledger, self._progress.refusal)
        found = await self._survey()
        await asyncio.to_thread(require, "node", name, found.nodes)
        return (await forecast(found)).explain(name)

    async def pod(self, name: str) -> PodExplanation:
        namespace, _, name = name.partition("/")
        if not (namespace and name):
            raise InputError("name a pod as NAMESPACE/NAME")
        return await explain_pod(await self._survey(), self._client, namespace, name)

    async def decision(self, number: str, node: str | None) -> dict[str, object]:
        """Another process gives the same numbers to other moves, so an address has the node too."""
        states = self._state.states  # It forgets a deleted scheduler once that has no nodes.
        for entry, decision, _ in self._overview.history.entries:
            if decision and str(entry.number) == number and node in (None, entry.node):
                asked = {name: states.get(name, SchedulerState.INACTIVE) for name in decision.asked}
                trace = [step._asdict() for step in decision.trace]
                return {**to_builtins(entry), "schedulers": standings(decision, asked), "trace": trace}
        raise InputError("the trace of that decision is no longer kept")

    async def what_if(self, what_if: WhatIf) -> dict[str, object]:
        planned = await report(await self._survey(), what_if)
        count = len(planned.moves)
        del planned.moves[_MOST_MOVES:]
        return {**to_builtins(planned), "moveCount": count}

    def _all_is_planned(self) -> bool:
        """The ledger holds every move that is to come, so a forecast would add nothing."""
        state, status = self._state, self._partitions.status()
        planned = status.settled and status.moves_valid and status.classified
        return planned and state.may_act and not (state.pause or self._progress.deferred)

    async def _survey(self) -> Survey:
        state = self._state
        if state.problem:
            raise InputError(f"the controller is not ready: {state.problem}")
        nodes = {
            n: m async for n in in_batches(list(self._partitions.ledger)) if (m := state.machines.get(n))
        }
        return replace(self._overview.survey(), nodes=nodes)
