"""Connects a running controller to all that reports on it: gauges, Events, NodePartitions and history."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace

from maintainer import SchedulerMaintainer, Transition
from shuffler.api.objects import Scheduler
from shuffler.controllers.leadership import Mandate
from shuffler.kube.client import Client
from shuffler.reporting.events import Events
from shuffler.reporting.history import History
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.partitions import PartitionPublisher
from shuffler.reporting.progress import Progress
from shuffler.reporting.summary import Summary, summarize
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import WallClock
from shuffler.settings import Settings

log = Log(__name__)


class Reporter:
    def __init__(
        self,
        client: Client,
        settings: Settings,
        metrics: Metrics,
        clock: WallClock,
        maintainer: SchedulerMaintainer,
        schedulers: Mapping[str, Scheduler],
        mandate: Mandate,
        balanced: Callable[[], bool],
        waiting_for_plugins: Callable[[], bool],
    ) -> None:
        self._dry_run = settings.dry_run
        self._maintainer = maintainer
        self._schedulers = schedulers
        self._mandate = mandate
        self._balanced = balanced
        self._waiting_for_plugins = waiting_for_plugins
        self._events = Events(client, schedulers, clock)
        self._publisher = PartitionPublisher(client, settings, clock, self._summary_once_planned)
        self.progress = Progress(metrics, None if settings.dry_run else self._events, schedulers)
        self.history = History()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for part in () if self._dry_run else (self._events.run, self._publisher.run):
                tasks.create_task(supervised(part))

    def refresh(self) -> None:
        """Something that a NodePartition shows may have changed."""
        self._publisher.refresh()

    def states_changed(self, transitions: list[Transition]) -> None:
        for transition in transitions if self._mandate.started else ():  # Half a picture would mislead.
            log.info("Scheduler changed state", scheduler=transition.scheduler, cause=transition.cause)
            if self._mandate.term:
                self._events.state_changed(transition)
        self.refresh()

    def summary(self) -> Summary | None:
        """The partitions, if this replica leads and knows them."""
        if not self._mandate.may_plan():
            return None
        maintainer, progress = self._maintainer, self.progress
        sizes, pending = maintainer.ledger.sizes, len(maintainer.ledger.moves) + progress.deferred
        return replace(
            summarize(
                maintainer.states, self._schedulers, sizes, progress.targets, pending, maintainer.describe
            ),
            balanced=self._balanced(),
            waiting_for_plugins=self._waiting_for_plugins(),
            unplaceable=progress.unplaceable,
            paused=self._mandate.pause is not None,
            causes=progress.causes,
        )

    def _summary_once_planned(self) -> Summary | None:
        return None if self.progress.targets is None else self.summary()
