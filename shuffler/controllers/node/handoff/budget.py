"""What the annotations do not say about the handoffs under way: their age, their drains and the budget.

None of it needs to survive the process. A new leader starts each timer and each drain afresh.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from maintainer import Ledger
from shuffler.api.handoff import Handoff, Phase
from shuffler.api.objects import Scheduler
from shuffler.controllers.node.handoff.drain import wait_for_backlog
from shuffler.controllers.node.handoff.protocol import Outcome
from shuffler.kube.client import Client
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import NEVER, Wakeup, now
from shuffler.settings import Settings

_TICK = 1.0
_SLACK = 0.001


@dataclass(slots=True)
class Tracked:
    handoff: Handoff
    since: float  # When we first saw this phase.
    timed_out: bool = False
    drained: Outcome | None = None


class Tracker:
    """`on_news` is told a node whose handoff may now go on."""

    def __init__(
        self,
        client: Client,
        ledger: Ledger,
        schedulers: Mapping[str, Scheduler],
        settings: Settings,
        on_news: Callable[[str], None],
    ) -> None:
        self._client = client
        self._ledger = ledger
        self._schedulers = schedulers
        self._settings = settings
        self._on_news = on_news
        self._wakeup = Wakeup()
        self.handoffs: dict[str, Tracked] = {}
        # These three are by old owner. A node is in `_releasing` from just before its write.
        self._releasing: dict[str, set[str]] = {}
        self._over_budget: dict[str, dict[str, None]] = {}
        self._to_drain: dict[str, dict[str, Tracked]] = {}
        self._reminders: dict[str, float] = {}
        self._draining: set[str] = set()

    def observe(self, node: str, handoff: Handoff | None) -> None:
        old = self.handoffs.get(node)
        if (old.handoff if old else None) == handoff:
            return
        if old:
            del self.handoffs[node]
            self.return_budget(node, old.handoff.source)
        if handoff:
            self.handoffs[node] = Tracked(handoff, now())
            if handoff.phase is Phase.RELEASING:
                self.take_budget(node, handoff.source)
        self._wakeup.set()
        self._on_news(node)

    def restart(self) -> None:
        """Time spent on standby does not count against a handoff."""
        self.handoffs.update({node: Tracked(each.handoff, now()) for node, each in self.handoffs.items()})
        self._to_drain.clear()
        self._wakeup.set()

    def has_budget(self, node: str, source: str) -> bool:
        return node in self._releasing.get(source, ()) or self._spare(source) > 0

    def take_budget(self, node: str, source: str) -> bool:
        """False if the node holds some already."""
        releasing = self._releasing.setdefault(source, set())
        taken = node not in releasing
        releasing.add(node)
        return taken

    def return_budget(self, node: str, source: str) -> None:
        """Unless the node is known to be Releasing."""
        tracked, releasing = self.handoffs.get(node), self._releasing.get(source, set())
        if not (tracked and tracked.handoff.phase is Phase.RELEASING and tracked.handoff.source == source):
            releasing.discard(node)
            if not releasing:
                self._releasing.pop(source, None)
            self._wakeup.set()

    def await_budget(self, node: str, source: str) -> None:
        self._over_budget.setdefault(source, {})[node] = None
        self._wakeup.set()

    def remind(self, node: str, delay: float) -> None:
        if not self._reminders:
            self._wakeup.set()
        self._reminders[node] = now() + delay

    def remind_now(self) -> None:
        self._reminders = dict.fromkeys(self._reminders, now())
        self._wakeup.set()

    def await_drain(self, node: str, source: str) -> None:
        self._to_drain.setdefault(source, {})[node] = self.handoffs[node]
        self._wakeup.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                waiting = self.handoffs or self._over_budget or self._reminders
                await self._wakeup.wait(now() + _TICK if waiting else NEVER)
                self._time_out()
                self._hand_out_budget()
                for source in sorted(self._to_drain.keys() - self._draining):
                    self._draining.add(source)
                    tasks.create_task(supervised(partial(self._drain, source)))

    def _spare(self, source: str) -> int:
        allowed = max(self._settings.max_unavailable.of(self._ledger.sizes.get(source, 0)), 1)
        return allowed - len(self._releasing.get(source, ()))

    def _time_out(self) -> None:
        for node in [node for node, due in self._reminders.items() if due <= now()]:
            del self._reminders[node]
            self._on_news(node)
        overdue = now() - self._settings.handoff_timeout
        for node, tracked in self.handoffs.items():
            if tracked.since > overdue:
                break  # They are in order of age.
            if not tracked.timed_out:
                tracked.timed_out = True
                self._on_news(node)

    def _hand_out_budget(self) -> None:
        for source, nodes in list(self._releasing.items()):
            # Their writes were lost, and their moves have been called off since.
            lost = [node for node in nodes if node not in self.handoffs and node not in self._ledger.moves]
            for node in lost:
                self.return_budget(node, source)
        for source, waiting in list(self._over_budget.items()):
            spare = self._spare(source)
            while waiting and spare > 0:
                del waiting[node := next(iter(waiting))]
                spare -= node in self._ledger.moves
                self._on_news(node)
            if not waiting:
                del self._over_budget[source]

    async def _drain(self, source: str) -> None:
        """One wait serves all the nodes whose label went long enough before it began."""
        delay = self._settings.drain_delay
        started, waiting = now(), self._to_drain.get(source, {})
        await asyncio.sleep(delay)
        newest = max((tracked.since for tracked in waiting.values()), default=started)
        await asyncio.sleep(max(newest + delay - now(), 0) + _SLACK)
        batch = {node: tracked for node, tracked in waiting.items() if tracked.since + delay <= now()}

        def needed() -> bool:
            return any(self.handoffs.get(node) is tracked for node, tracked in batch.items())

        outcome = Outcome.ABORTED
        if source in self._schedulers:
            name, patience = self._schedulers[source].scheduler_name, self._settings.handoff_timeout
            outcome = await wait_for_backlog(self._client, name, delay, patience, needed)
        for node, tracked in batch.items():
            tracked.drained = outcome
            if waiting.get(node) is tracked:
                del waiting[node]
            self._on_news(node)
        if not self._to_drain.get(source):
            self._to_drain.pop(source, None)
        self._draining.remove(source)
        self._wakeup.set()
