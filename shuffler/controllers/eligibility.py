"""Keeps each node's group up to date, by asking the plugins whenever their answer may have changed.

If every plugin says what it reads, nodes that agree on that share one decision. A node whose decision is
pending or has failed is in a group that nobody may take, so it keeps whatever owner it has.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from maintainer import Group, Ledger
from shuffler.api import keys
from shuffler.api.objects import Node
from shuffler.cluster.machines import Machines
from shuffler.plugins.framework import NOBODY, Contenders, Decision, Framework
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import NEVER, Wakeup, backoff, in_batches, now

log = Log(__name__)

_CONCURRENCY = 64
_PATIENCE = 6.0  # Plans wait for the plugins until none has answered for this long.
_LONGEST_RETRY = 30.0
_MOST_TRACES = 1000
_MOST_CLASSES = 10_000


class _Round:
    """All that holds for one policy and one set of schedulers."""

    def __init__(self, framework: Framework, contenders: Contenders) -> None:
        self.framework = framework
        self.contenders = contenders
        self.started = False
        self.class_key: Callable[[Node], Hashable] | None = None
        self.decisions: dict[Hashable, Decision] = {}  # By essence, if nodes can share one.
        self.recent: OrderedDict[Hashable, Decision] = OrderedDict()  # Kept for their traces alone.
        self.requested: dict[str, Hashable] = {}  # Each node's essence when it was last asked about.
        self.one_copy = lru_cache(_MOST_CLASSES)(lambda essence: essence)
        self.waiting: OrderedDict[Hashable, set[str]] = OrderedDict()  # Names, by essence.
        self.asking: dict[Hashable, set[str]] = {}
        self.unanswered: set[str] = set()  # No complete decision has been made for their present essence.
        self.frozen: set[str] = set()  # Nobody may take them, because a plugin has failed or is too slow.
        self.failed: set[str] = set()  # To be asked about again, at `retry_at`.
        self.retry_at = NEVER
        self.catching_up = False
        self.answered_at = now()
        self.wakeup = Wakeup()

    def pending(self) -> list[str]:
        questions = (*self.waiting.items(), *self.asking.items())
        return sorted(name for key, names in questions for name in names if self.requested.get(name) == key)

    def essence(self, node: Node) -> Hashable:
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


class Classifier:
    def __init__(
        self,
        machines: Machines,
        ledger: Ledger,
        on_decision: Callable[[str, Group, Mapping[str, int]], None],
        on_ready: Callable[[], None],
        on_recovery: Callable[[], None],
    ) -> None:
        self._machines = machines
        self._ledger = ledger
        self._on_decision = on_decision
        self._on_ready = on_ready
        self._on_recovery = on_recovery
        self._round: _Round | None = None
        self._restart = Wakeup()
        self.ready = False  # The groups are those of the present policy and schedulers.

    @property
    def frozen(self) -> int:
        """How many nodes a plan cannot count on, because a plugin has failed or is too slow."""
        return len(self._round.frozen) if self._round else 0

    @property
    def catching_up(self) -> bool:
        """A plugin that had failed is back, and has yet to get through the frozen nodes."""
        return self._round is not None and self._round.catching_up

    def follow(self, framework: Framework, contenders: Contenders) -> None:
        """Decide every node again, unless nothing that plugins see has changed."""
        old = self._round
        if old and old.framework is framework and _terms(old.contenders) == _terms(contenders):
            return
        self._round, self.ready = _Round(framework, contenders), False
        self._restart.set()

    def stop(self) -> None:
        """A standby calls no plugins."""
        self._round, self.ready = None, False
        self._restart.set()

    def decision(self, name: str) -> Decision | None:
        """The last one about a node, if it is still at hand."""
        if self._round is None:
            return None
        key = self._round.requested.get(name)
        return self._round.decisions.get(key) or self._round.recent.get(key)

    def node_changed(self, name: str) -> None:
        if not (round_ := self._round) or not round_.started:
            return
        if (node := self._machines.primary(name)) is None:
            round_.requested.pop(name, None)
            for names in (round_.unanswered, round_.frozen, round_.failed):
                names.discard(name)
        elif round_.requested.get(name) != round_.essence(node) and not self._request(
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
        round_.class_key = await round_.framework.class_key(round_.contenders)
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
                    round_.retry_at = now() + backoff(failures, 1, _LONGEST_RETRY)
                elif not round_.failed and not busy:
                    failures = 0
                awaited = not self.ready or round_.catching_up
                await round_.wakeup.wait(
                    min(round_.retry_at, round_.answered_at + _PATIENCE if awaited else refresh_at)
                )
                if not awaited and now() >= refresh_at:  # Not sooner, or a long pass would never end.
                    refresh_at = round_.framework.expiry()
                    round_.decisions.clear()
                    await self._request_all(round_, list(self._ledger))
                if now() >= round_.retry_at:
                    failed, round_.failed, round_.retry_at = round_.failed, set(), NEVER
                    await self._request_all(round_, sorted(failed))

    def _stop_waiting(self, round_: _Round) -> None:
        if round_ is not self._round:
            return
        if not self.ready:
            for name in round_.pending():
                self._freeze(round_, name)
            self.ready = True
            self._on_ready()
        if round_.catching_up:
            round_.catching_up = False
            self._on_recovery()

    async def _request_all(self, round_: _Round, names: list[str]) -> None:
        async for name in in_batches(names):
            if round_ is self._round and (node := self._machines.primary(name)):
                self._request(round_, node, urgent=False)

    def _request(self, round_: _Round, node: Node, *, urgent: bool) -> bool:
        """True if the decision was at hand."""
        before = round_.requested.get(node.name)
        round_.requested[node.name] = key = round_.one_copy(round_.essence(node))
        if decision := round_.decisions.get(key):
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
            return round_ is self._round and round_.requested.get(name) == key

        try:
            names = sorted(filter(unchanged, round_.asking[key]))
            if not names or (node := self._machines.primary(names[0])) is None:
                return
            decision = round_.decisions.get(key) or await round_.framework.decide(node, round_.contenders)
            log.debug("Decided", node=node.name, trace=decision.trace)
            round_.recent[key] = decision
            if len(round_.recent) > _MOST_TRACES:
                round_.recent.popitem(last=False)
            if complete := decision.complete:
                round_.answered_at = now()
                if not round_.catching_up and not round_.frozen.isdisjoint(names):
                    round_.catching_up, round_.retry_at = True, now()
                if round_.class_key:
                    if len(round_.decisions) >= _MOST_CLASSES:
                        round_.decisions.clear()
                    round_.decisions[key] = decision
            async for name in in_batches(names):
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

    def _last_decision_stands(self, round_: _Round, name: str, new: Group) -> bool:
        """One that has only expired beats one made without some plugin, unless that has a new objection."""
        if name in round_.unanswered:
            return False
        takers = self._ledger.group(name).takers
        return takers is not None and bool(takers) and all(map(new.allows, takers))

    def _accept(self, round_: _Round, name: str, decision: Decision, *, complete: bool) -> None:
        round_.frozen.discard(name)
        if complete:
            round_.unanswered.discard(name)
        self._on_decision(name, decision.group, decision.scores)

    def _freeze(self, round_: _Round, name: str) -> None:
        if name in self._ledger:
            round_.frozen.add(name)
            self._suspend(name)

    def _suspend(self, name: str) -> None:
        if name in self._ledger:
            self._on_decision(name, Group(self._ledger.group(name).pool, NOBODY), {})


def _terms(contenders: Contenders) -> object:
    """A heartbeat or a status update is not part of it."""
    return [
        (s.name, s.uid, s.labels, s.spec, s.name in contenders.live) for s in contenders.schedulers.values()
    ]
