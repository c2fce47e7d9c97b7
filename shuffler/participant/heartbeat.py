"""Beats, and knows for how long the controller is sure to count this scheduler as live."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from maintainer import SchedulerState
from shuffler.api.objects import BINDS_GUARDED, HandoffMode, NodePartition, Scheduler
from shuffler.kube.client import Client, named
from shuffler.kube.errors import KubeError, NotFoundError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NODE_PARTITIONS, SCHEDULERS
from shuffler.kube.wire import format_micro_time
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import Wakeup, now, wall_clock
from shuffler.units import parse_duration

log = Log(__name__)

WATCH_TIMEOUT = 60.0
_LONGEST_INTERVAL = 10.0
_FIRST_INTERVAL = 1.0  # Until the controller has published its timeout.


class _Beat(NamedTuple):
    uid: str  # Of the Scheduler that took it.
    sent: float


def acknowledges(scheduler: Scheduler) -> bool:
    """Whether the controller hears our beats and waits for our answers."""
    return scheduler.handoff is HandoffMode.ACKNOWLEDGE and scheduler.spec.lease is None


class Heartbeat:
    def __init__(self, client: Client, name: str, changed: Callable[[], None]) -> None:
        self._client = client
        self._name = name
        self._changed = changed
        self._scheduler: Scheduler | None = None
        self._beat: _Beat | None = None
        self._inactive = False
        self._guarded = False
        self._wakeup = Wakeup()
        self.validity: float | None = None  # Half of `schedulerTimeout`.
        # Rises after every spell with a `problem`, however short, and whether or not anyone saw it.
        # Also when `shared_group` changes, as others may then have bound pods that we do not know of.
        self.term = 0

    @property
    def expiry(self) -> float:
        return self._beat.sent + self.validity if self._beat and self.validity else -math.inf

    @property
    def shared_group(self) -> str | None:
        """Our group, while a binder leads. All of its nodes may then be used."""
        return self._scheduler.spec.group if self._scheduler and self._guarded else None

    @property
    def needs_binder(self) -> bool:
        """Without a binder only the first member may bind, and only once it has read its nodes anew."""
        group = self._scheduler.spec.group if self._scheduler else None
        return group is not None and (self._guarded or group != self._name)

    @property
    def problem(self) -> str | None:
        """Why nodes may be taken without asking. It reads the clock, so it is right after a freeze too."""
        if self._scheduler is None:
            return "its Scheduler is gone, or has not been seen yet"
        if not acknowledges(self._scheduler):
            return "its Scheduler must have handoff Acknowledge and no lease"
        if self.validity is None:
            return "no NodePartition tells the scheduler timeout; check that the controller runs"
        if not self._beat or self._beat.uid != self._scheduler.uid or now() >= self.expiry:
            return "no heartbeat has succeeded within half of the scheduler timeout"
        return "the controller counts it as Inactive" if self._inactive else None

    async def run(self) -> None:
        schedulers = Handlers[Scheduler](self._see_scheduler, lambda _: self._see_scheduler(None))
        partitions, ours = Handlers(self._see_partition), named(self._name)
        await run_all(
            Reflector(self._client, SCHEDULERS, schedulers, WATCH_TIMEOUT, field_selector=ours).run,
            Reflector(self._client, NODE_PARTITIONS, partitions, WATCH_TIMEOUT, field_selector=ours).run,
            self._keep_beating,
        )

    async def _keep_beating(self) -> None:
        while True:
            sent = now()
            await self._send(sent)
            interval = min(self.validity / 4, _LONGEST_INTERVAL) if self.validity else _FIRST_INTERVAL
            await self._wakeup.wait(sent + interval)

    async def _send(self, sent: float) -> None:
        patch = {"status": {"lastUpdateTime": format_micro_time(wall_clock())}}
        try:
            async with asyncio.timeout(self.validity / 2 if self.validity else None):
                stored = await self._client.patch(SCHEDULERS, self._name, patch, "status")
            beat = _Beat(stored.uid, sent) if acknowledges(stored) else None
        except NotFoundError:
            beat = None
        except (KubeError, TimeoutError) as error:
            log.recurring("Cannot beat", scheduler=self._name, problem=str(error) or "no answer in time")
            return
        with self._changing():
            self._beat = beat

    def _see_scheduler(self, scheduler: Scheduler | None) -> None:
        with self._changing():
            self._scheduler = scheduler

    def _see_partition(self, partition: NodePartition) -> None:
        status = partition.status
        with self._changing(), suppress(ValueError):  # A new NodePartition has no status yet.
            self._inactive = status.state is SchedulerState.INACTIVE
            self._guarded = any((c.type, c.status) == (BINDS_GUARDED, "True") for c in status.conditions)
            validity = parse_duration(status.scheduler_timeout) / 2
            if validity and validity != self.validity:
                self.validity = validity
                self._wakeup.set()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        problem, shared = self.problem, self.shared_group
        yield
        if problem or shared != self.shared_group:
            self.term += 1
        self._changed()
