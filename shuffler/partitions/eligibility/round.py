"""Asks the plugins about each node, and again whenever their answer may have changed.

If every plugin says what it reads, nodes that agree on that share one decision. A node whose decision is
pending or has failed is in a class that nobody may take, so it keeps whatever owner it has.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from maintainer import LedgerView, NodeClass
from shuffler.api import keys
from shuffler.api.objects import Node
from shuffler.cache.state import ClusterState
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.rebalance.demand import Demand
from shuffler.plugins.framework import NOBODY, Decision, SchedulerSet
from shuffler.runtime.cache import Cache
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import NEVER, Wakeup, now

log = Log(__name__)

_CONCURRENCY = 64
_PATIENCE = 6.0  # Plans wait for the plugins until none has answered for this long.
_MOST_SHARED = 10_000


class Round:
    """For one policy and one set of schedulers."""

    def __init__(
        self,
        state: ClusterState,
        ledger: LedgerView,
        decisions: Decisions,
        demand: Demand,
        schedulers: SchedulerSet,
    ) -> None:
        self.ready = False  # The ledger's classes are those of this policy and these schedulers.
        self.catching_up = False  # A plugin that had failed is back, and is not through the frozen nodes.
        self.frozen: set[str] = set()  # Nobody may take them: a plugin has failed or is too slow.
        self._ended = False
        self._state = state
        self._ledger = ledger
        self._decisions = decisions
        self._demand = demand
        self._fingerprints: dict[str, Hashable] = {}  # Each node's, when it was last asked about.
        self._shared = Cache[Hashable, Decision](32 * 2**20)  # By fingerprint, if nodes can share a decision.
        self._recent = Cache[Hashable, Decision](8 * 2**20)  # Kept for their traces alone.
        self._framework = state.policy.framework
        self._schedulers = schedulers
        self._fingerprint: Callable[[Node], Hashable] = _whole_fingerprint
        self._one_copy = lru_cache(_MOST_SHARED)(lambda fingerprint: fingerprint)
        self._started = False
        self._waiting: OrderedDict[Hashable, set[str]] = OrderedDict()  # Names, by fingerprint.
        self._asking: dict[Hashable, set[str]] = {}
        self._unanswered: set[str] = set()  # No complete decision has been made for their fingerprint.
        self._failed: set[str] = set()  # To be asked about again, at `_retry_at`.
        self._retry_at = NEVER
        self._answered_at = NEVER
        self._wakeup = Wakeup()

    def end(self) -> None:
        """It acts no more, although its task has yet to be cancelled."""
        self._ended = True

    def decision(self, name: str) -> Decision | None:
        fingerprint = self._fingerprints.get(name)
        return self._shared.get(fingerprint) or self._recent.get(fingerprint)

    def follow_node(self, name: str) -> None:
        if (node := self._state.machines.primary(name)) is None:
            self._fingerprints.pop(name, None)
            self._decisions.forget(name)
            for names in (self._unanswered, self.frozen, self._failed):
                names.discard(name)
        elif self._started and self._fingerprints.get(name) != self._fingerprint(node):
            self._request(node, urgent=True)

    async def run(self) -> None:
        self._answered_at = now()
        if class_key := await self._framework.class_key(self._schedulers):
            digest = lru_cache(1)(_digest)  # Most nodes are like the one before.
            self._fingerprint = lambda node: digest(class_key(node))
        self._started = True
        refresh_at, failures = self._framework.expiry(), 0
        await self._request_all(self._ledger)
        async with asyncio.TaskGroup() as tasks:
            while not self._ended:
                while len(self._asking) < _CONCURRENCY:
                    if (key := next((key for key in self._waiting if key not in self._asking), None)) is None:
                        break
                    self._asking[key] = self._waiting.pop(key)
                    tasks.create_task(self._ask(key))
                busy = self._waiting or self._asking
                if not busy or now() >= self._answered_at + _PATIENCE:
                    self._stop_waiting()
                if self._failed and self._retry_at == NEVER:
                    failures += 1
                    self._retry_at = now() + self._state.environment.backoff(Failure.PLUGIN, failures)
                elif not self._failed and not busy:
                    failures = 0
                awaited = not self.ready or self.catching_up
                deadline = self._answered_at + _PATIENCE if awaited else refresh_at
                await self._wakeup.wait(min(self._retry_at, deadline))
                if not awaited and now() >= refresh_at:  # Not sooner, or a long pass would never end.
                    refresh_at = self._framework.expiry()
                    self._shared.clear()
                    await self._request_all(self._ledger)
                if now() >= self._retry_at:
                    failed, self._failed, self._retry_at = self._failed, set(), NEVER
                    await self._request_all(sorted(failed))

    def _stop_waiting(self) -> None:
        if not self.ready:
            for key, names in (*self._waiting.items(), *self._asking.items()):
                for name in sorted(name for name in names if self._is_about(key, name)):
                    self._freeze(name)
        if not self.ready or self.catching_up:
            recovered, self.ready, self.catching_up = self.catching_up, True, False
            self._demand.plugins_answered(recovered=recovered)

    async def _request_all(self, names: Iterable[str]) -> None:
        async for name in self._state.environment.in_batches(list(names)):
            if not self._ended and (node := self._state.machines.primary(name)):
                self._request(node, urgent=False)

    def _request(self, node: Node, *, urgent: bool) -> None:
        """An `urgent` node has changed, so its last decision does not hold meanwhile."""
        before = self._fingerprints.get(node.name)
        self._fingerprints[node.name] = key = self._one_copy(self._fingerprint(node))
        if decision := self._shared.get(key):
            self._accept(node.name, decision, complete=True)
            return
        if key != before:
            self._unanswered.add(node.name)
        self._waiting.setdefault(key, set()).add(node.name)
        if urgent:
            self._waiting.move_to_end(key, last=False)
            self._suspend(node.name)
        self._wakeup.set()

    def _is_about(self, key: Hashable, name: str) -> bool:
        return not self._ended and self._fingerprints.get(name) == key

    async def _ask(self, key: Hashable) -> None:
        try:
            names = sorted(name for name in self._asking[key] if self._is_about(key, name))
            if names and (node := self._state.machines.primary(names[0])):
                decision = self._shared.get(key) or await self._framework.decide(node, self._schedulers)
                log.debug("Decided", node=node.name, trace=decision.trace)
                await self._answered(key, names, decision)
        finally:
            del self._asking[key]
            self._wakeup.set()

    async def _answered(self, key: Hashable, names: list[str], decision: Decision) -> None:
        self._recent.put(key, decision, size := decision.size)
        if complete := decision.complete:
            self._answered_at = now()
            if not self.catching_up and not self.frozen.isdisjoint(names):
                self.catching_up, self._retry_at = True, now()
            if self._fingerprint is not _whole_fingerprint:
                self._shared.put(key, decision, size)
        async for name in self._state.environment.in_batches(names):
            if not self._is_about(key, name):
                continue
            if not complete:
                self._failed.add(name)
            if decision.failure:
                self._freeze(name)
            elif complete or not self._last_decision_stands(name, decision.group):
                self._accept(name, decision, complete=complete)

    def _last_decision_stands(self, name: str, new: NodeClass) -> bool:
        """One that has only expired beats one made without some plugin, unless that has a new objection."""
        takers = self._ledger.node_class(name).takers
        return name not in self._unanswered and bool(takers) and all(map(new.allows, takers or ()))

    def _accept(self, name: str, decision: Decision, *, complete: bool) -> None:
        self.frozen.discard(name)
        if complete:
            self._unanswered.discard(name)
        self._decisions.classify(name, decision.group, decision.scores)

    def _freeze(self, name: str) -> None:
        self.frozen.add(name)
        self._suspend(name)

    def _suspend(self, name: str) -> None:
        self._decisions.classify(name, NodeClass(self._ledger.node_class(name).pool, NOBODY), {})


def _whole_fingerprint(node: Node) -> Hashable:
    """Our own writes are no part of it, or a plugin that looks at the owner would cause a loop."""
    annotations = {k: v for k, v in node.annotations.items() if k not in keys.PROTOCOL_ANNOTATIONS}
    return _digest(replace(node, version="", labels=node.foreign_labels, annotations=annotations))


def _digest(seen: object) -> bytes:
    """A fingerprint outlives the annotations that it was made of, so it must not hold them."""
    return blake2b(msgspec.json.encode(seen, order="deterministic"), digest_size=16).digest()
