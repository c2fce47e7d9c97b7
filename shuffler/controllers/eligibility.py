"""Keeps each node's class up to date, by asking the plugins whenever their answer may have changed.

If every plugin says what it reads, nodes that agree on that share one decision. A node whose decision is
pending or has failed is in a class that nobody may take, so it keeps whatever owner it has.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from maintainer import EnqueueReason, NodeClass
from shuffler.api import keys
from shuffler.api.objects import Node
from shuffler.cluster import changes, placement
from shuffler.cluster.state import ClusterState
from shuffler.cluster.status import Eligibility
from shuffler.plugins.framework import NOBODY, Decision, Framework, SchedulerSet
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure, backoff
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import NEVER, Wakeup, now

log = Log(__name__)

_CONCURRENCY = 64
_PATIENCE = 6.0  # Plans wait for the plugins until none has answered for this long.
_MOST_TRACES = 1000
_MOST_CLASSES = 10_000


class _Round(Eligibility):
    """With the questions that are open. It is replaced when the policy or the schedulers change."""

    def __init__(self, framework: Framework, scheduler_set: SchedulerSet) -> None:
        super().__init__()
        self.framework = framework
        self.scheduler_set = scheduler_set
        self.started = False
        self.class_key: Callable[[Node], Hashable] | None = None
        self.one_copy = lru_cache(_MOST_CLASSES)(lambda fingerprint: fingerprint)
        self.waiting: OrderedDict[Hashable, set[str]] = OrderedDict()  # Names, by fingerprint.
        self.asking: dict[Hashable, set[str]] = {}
        self.unanswered: set[str] = set()  # No complete decision has been made for their fingerprint.
        self.failed: set[str] = set()  # To be asked about again, at `retry_at`.
        self.retry_at = NEVER
        self.answered_at = now()
        self.wakeup = Wakeup()

    def pending(self) -> list[str]:
        questions = (*self.waiting.items(), *self.asking.items())
        return sorted(
            name for key, names in questions for name in names if self.fingerprints.get(name) == key
        )

    def fingerprint(self, node: Node) -> Hashable:
        """Equal for two nodes, or two versions of one, that need no separate decision.

        Our own writes are no part of it, or a plugin that looks at the owner would cause a loop.
        """
        if self.class_key:
            return self.class_key(node)
        annotations = {
            key: value for key, value in node.annotations.items() if key not in keys.PROTOCOL_ANNOTATIONS
        }
        seen = replace(node, version="", labels=node.foreign_labels, annotations=annotations)
        return blake2b(msgspec.json.encode(seen, order="deterministic"), digest_size=16).digest()


class EligibilityController:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._machines = state.machines
        self._ledger = state.ledger
        self._round: _Round | None = None  # None on a standby, which calls no plugins.
        self._restart = Wakeup()
        state.changes.subscribe(self._node_changed, changes.NodeChanged)
        state.changes.subscribe(
            self._follow, changes.SchedulersChanged, changes.PolicyChanged, changes.TermChanged
        )

    def _follow(self, _: changes.Change) -> None:
        """Decide every node again, unless nothing that plugins see has changed."""
        state, old = self._state, self._round
        framework, scheduler_set = state.policy.framework, SchedulerSet.of(state.schedulers, state.states)
        if not (
            state.term
            and old
            and old.framework is framework
            and _terms(old.scheduler_set) == _terms(scheduler_set)
        ):
            self._round = _Round(framework, scheduler_set) if state.term else None
            state.eligibility = self._round or Eligibility()
            self._restart.set()

    def _node_changed(self, change: changes.NodeChanged) -> None:
        name = change.name
        if not (round_ := self._round) or not round_.started:
            return
        if (node := self._machines.primary(name)) is None:
            round_.fingerprints.pop(name, None)
            for names in (round_.unanswered, round_.frozen_nodes, round_.failed):
                names.discard(name)
        elif round_.fingerprints.get(name) != round_.fingerprint(node) and not self._request(
            round_, node, urgent=True
        ):
            self._suspend(name)

    async def run(self) -> None:
        while True:
            async with asyncio.TaskGroup() as tasks:
                current = self._round
                running = tasks.create_task(supervised(partial(self._run_round, current)))
                while self._round is current:
                    await self._restart.wait()
                running.cancel()

    async def _run_round(self, round_: _Round | None) -> None:
        if round_ is None:
            return
        round_.class_key = await round_.framework.class_key(round_.scheduler_set)
        round_.started = True
        refresh_at, failures = round_.framework.expiry(), 0
        await self._request_all(round_, list(self._ledger))
        async with asyncio.TaskGroup() as tasks:
            while True:
                while round_.waiting and len(round_.asking) < _CONCURRENCY:
                    key = next((key for key in round_.waiting if key not in round_.asking), None)
                    if key is None:
                        break
                    round_.asking[key] = round_.waiting.pop(key)
                    tasks.create_task(self._ask(round_, key))
                busy = round_.waiting or round_.asking
                if not busy or now() >= round_.answered_at + _PATIENCE:
                    self._stop_waiting(round_)
                if round_.failed and round_.retry_at == NEVER:
                    failures += 1
                    round_.retry_at = now() + backoff(
                        Failure.PLUGIN, failures, self._state.environment.random
                    )
                elif not round_.failed and not busy:
                    failures = 0
                awaited = not round_.ready or round_.catching_up
                await round_.wakeup.wait(
                    min(round_.retry_at, round_.answered_at + _PATIENCE if awaited else refresh_at)
                )
                if not awaited and now() >= refresh_at:  # Not sooner, or a long pass would never end.
                    refresh_at = round_.framework.expiry()
                    round_.shared.clear()
                    await self._request_all(round_, list(self._ledger))
                if now() >= round_.retry_at:
                    failed, round_.failed, round_.retry_at = round_.failed, set(), NEVER
                    await self._request_all(round_, sorted(failed))

    def _stop_waiting(self, round_: _Round) -> None:
        if round_ is not self._round:
            return
        if not round_.ready:
            for name in round_.pending():
                self._freeze(round_, name)
            round_.ready = True
            self._state.changes.emit(changes.PluginsAnswered(recovered=False))
        if round_.catching_up:
            round_.catching_up = False
            self._state.changes.emit(changes.PluginsAnswered(recovered=True))

    async def _request_all(self, round_: _Round, names: list[str]) -> None:
        async for name in self._state.environment.in_batches(names):
            if round_ is self._round and (node := self._machines.primary(name)):
                self._request(round_, node, urgent=False)

    def _request(self, round_: _Round, node: Node, *, urgent: bool) -> bool:
        """True if the decision was at hand."""
        before = round_.fingerprints.get(node.name)
        round_.fingerprints[node.name] = key = round_.one_copy(round_.fingerprint(node))
        if decision := round_.shared.get(key):
            self._accept(round_, node.name, decision, complete=True)
            return True
        if key != before:
            round_.unanswered.add(node.name)
        round_.waiting.setdefault(key, set()).add(node.name)
        if urgent:
            round_.waiting.move_to_end(key, last=False)
        round_.wakeup.set()
        return False

    async def _ask(self, round_: _Round, key: Hashable) -> None:
        def unchanged(name: str) -> bool:
            return round_ is self._round and round_.fingerprints.get(name) == key

        try:
            names = sorted(filter(unchanged, round_.asking[key]))
            if not names or (node := self._machines.primary(names[0])) is None:
                return
            decision = round_.shared.get(key) or await round_.framework.decide(node, round_.scheduler_set)
            log.debug("Decided", node=node.name, trace=decision.trace)
            round_.recent[key] = decision
            if len(round_.recent) > _MOST_TRACES:
                round_.recent.popitem(last=False)
            if complete := decision.complete:
                round_.answered_at = now()
                if not round_.catching_up and not round_.frozen_nodes.isdisjoint(names):
                    round_.catching_up, round_.retry_at = True, now()
                if round_.class_key:
                    if len(round_.shared) >= _MOST_CLASSES:
                        round_.shared.clear()
                    round_.shared[key] = decision
            async for name in self._state.environment.in_batches(names):
                if not unchanged(name):
                    continue
                if not complete:
                    round_.failed.add(name)
                if decision.failure:
                    self._freeze(round_, name)
                elif complete or not self._last_decision_stands(round_, name, decision.group):
                    self._accept(round_, name, decision, complete=complete)
        finally:
            del round_.asking[key]
            round_.wakeup.set()

    def _last_decision_stands(self, round_: _Round, name: str, new: NodeClass) -> bool:
        """One that has only expired beats one made without some plugin, unless that has a new objection."""
        if name in round_.unanswered:
            return False
        takers = self._ledger.group(name).takers
        return takers is not None and bool(takers) and all(map(new.allows, takers))

    def _accept(self, round_: _Round, name: str, decision: Decision, *, complete: bool) -> None:
        round_.frozen_nodes.discard(name)
        if complete:
            round_.unanswered.discard(name)
        self._classify(name, decision.group, decision.scores)

    def _freeze(self, round_: _Round, name: str) -> None:
        if name in self._ledger:
            round_.frozen_nodes.add(name)
            self._suspend(name)

    def _suspend(self, name: str) -> None:
        if name in self._ledger:
            self._classify(name, NodeClass(self._ledger.group(name).pool, NOBODY), {})

    def _classify(self, name: str, node_class: NodeClass, scores: Mapping[str, int]) -> None:
        state = self._state
        if scores:
            state.scores[name] = scores
        else:
            state.scores.pop(name, None)
        if node_class == self._ledger.group(name):
            return
        self._ledger.set_group(name, node_class)
        if (move := state.moves[name].move) and not placement.still_good(state, name, move):
            placement.call_off(state, name, move)
            if move.reason is EnqueueReason.TOO_MANY_NODES:
                state.changes.emit(changes.MoveAbandoned(move.cause))
        state.changes.emit(changes.NodeClassChanged(name))


def _terms(scheduler_set: SchedulerSet) -> object:
    """A heartbeat or a status update is not part of it."""
    return [
        (s.name, s.uid, s.labels, s.spec, s.name in scheduler_set.live)
        for s in scheduler_set.schedulers.values()
    ]
