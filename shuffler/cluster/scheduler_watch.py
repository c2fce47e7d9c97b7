"""Feeds the `SchedulerMaintainer`: watches Schedulers and their Leases, and keeps its time."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from maintainer import SchedulerMaintainer, SchedulerReport, Transition
from shuffler.api.objects import Lease, LeaseReference, Scheduler, SchedulerSpec
from shuffler.kube.client import Client, named
from shuffler.kube.errors import KubeError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import LEASES, SCHEDULERS
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import NEVER, Wakeup, WallClock, now
from shuffler.settings import Settings

log = Log(__name__)


def report_of(scheduler: Scheduler, lease: Lease | None, *, audible: bool = True) -> SchedulerReport:
    reference = scheduler.spec.lease
    return SchedulerReport(
        heartbeat=(lease.heartbeat if lease else None) if reference else scheduler.last_update,
        lease=str(reference) if reference else None,
        audible=audible,
        draining=scheduler.draining,
        problem=scheduler.invalid,
    )


@dataclass(frozen=True, slots=True)
class _LeaseWatch:
    reflector: Reflector[Lease]
    task: asyncio.Task[None]


class Roster:
    """`on_change` is told of changes of state. With no transitions, something else has changed."""

    def __init__(
        self,
        client: Client,
        maintainer: SchedulerMaintainer,
        settings: Settings,
        clock: WallClock,
        on_change: Callable[[list[Transition]], None],
        on_health: Callable[[], None],
    ) -> None:
        self._client = client
        self._maintainer = maintainer
        self._watch_timeout = settings.watch_timeout
        self._clock = clock
        self._on_change = on_change
        self._on_health = on_health
        self._defaults: Mapping[str, SchedulerSpec] = {}
        self._schedulers: dict[str, Scheduler] = {}
        self._leases: dict[LeaseReference, _LeaseWatch] = {}
        self._wakeup = Wakeup()
        self._deadline = NEVER
        handlers = Handlers[Scheduler](
            self._store,
            lambda _, new: self._store(new),
            self._delete,
            self._health_changed,
            partial(maintainer.expect_list, None),
        )
        self._reflector = Reflector(client, SCHEDULERS, handlers, settings.watch_timeout)

    @property
    def schedulers(self) -> Mapping[str, Scheduler]:
        """Each with its spec filled in from the policy."""
        return self._schedulers

    def set_defaults(self, defaults: Mapping[str, SchedulerSpec]) -> None:
        self._defaults = defaults
        for scheduler in self._reflector.objects.values():
            self._store(scheduler)

    @property
    def problem(self) -> str | None:
        """Why the set of schedulers is not known."""
        return self._reflector.problem

    @property
    def reading_leases(self) -> bool:
        """A scheduler's Lease has yet to be read for the first time, so its state says nothing."""
        return any(
            reference not in self._leases or not self._leases[reference].reflector.tried
            for reference in self._references()
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(supervised(self._reflector.run))
            while True:
                self._watch_leases(tasks)
                if overdue := self._maintainer.overdue(now()):
                    self.publish()
                    await self._confirm(overdue)
                self.publish()
                self._deadline = self._maintainer.next_deadline(now())
                await self._wakeup.wait(self._deadline)

    def publish(self) -> None:
        """Pass on the maintainer's changes of state."""
        if transitions := self._maintainer.take_transitions():
            self._wakeup.set()
            self._on_change(transitions)

    def restart_timeouts(self) -> None:
        """The API server was out of reach just now, so the schedulers may not have been able to beat."""
        self._maintainer.set_hearing(False, now())
        self._maintainer.set_hearing(self._reflector.in_touch, now())

    def _store(self, scheduler: Scheduler) -> None:
        old, new = self._schedulers.get(scheduler.name), scheduler.filled_from(self._defaults)
        self._schedulers[new.name] = new
        self._observe(new)
        if old is None or (old.spec, old.labels, old.deleting) != (new.spec, new.labels, new.deleting):
            self._wakeup.set()
            self._on_change([])

    def _delete(self, scheduler: Scheduler) -> None:
        del self._schedulers[scheduler.name]
        self._maintainer.delete_scheduler(scheduler.name, now())
        self.publish()
        self._wakeup.set()
        self._on_change([])

    def _health_changed(self) -> None:
        self._maintainer.set_hearing(self._reflector.in_touch, now())
        self._wakeup.set()
        self._on_health()

    def _observe(self, scheduler: Scheduler) -> None:
        reference = scheduler.spec.lease
        if reference is None:
            report = report_of(scheduler, None)
        elif watch := self._leases.get(reference):
            lease = watch.reflector.objects.get(reference.name)
            report = report_of(scheduler, lease, audible=watch.reflector.in_touch)
        else:
            report = report_of(scheduler, None, audible=False)
        self._maintainer.observe_scheduler(scheduler.name, report, now(), self._clock())
        self.publish()
        if self._maintainer.next_deadline(now()) < self._deadline:
            self._wakeup.set()

    def _references(self) -> dict[LeaseReference, None]:
        return {s.spec.lease: None for s in self.schedulers.values() if s.spec.lease}

    def _watch_leases(self, tasks: asyncio.TaskGroup) -> None:
        """One watch for each named Lease: a watch on all Leases would hear every kubelet."""
        references = self._references()
        for reference in self._leases.keys() - references.keys():
            self._leases.pop(reference).task.cancel()
        for reference in references:
            if reference not in self._leases:
                reflector = self._lease_reflector(reference)
                task = tasks.create_task(supervised(reflector.run))
                self._leases[reference] = _LeaseWatch(reflector, task)

    def _lease_reflector(self, reference: LeaseReference) -> Reflector[Lease]:
        def changed(*_: Lease) -> None:
            for scheduler in self.schedulers.values():
                if scheduler.spec.lease == reference:
                    self._observe(scheduler)

        def health_changed() -> None:
            changed()
            self._on_change([])

        return Reflector(
            self._client,
            LEASES.within(reference.namespace),
            Handlers[Lease](
                changed,
                changed,
                changed,
                health_changed,
                partial(self._maintainer.expect_list, str(reference)),
            ),
            self._watch_timeout,
            field_selector=named(reference.name),
        )

    async def _confirm(self, overdue: list[str]) -> None:
        """Our watch may be the silent one, so read each heartbeat directly before acting on its absence."""
        for name in overdue:
            try:
                if await self._still_silent(name):
                    self._maintainer.expire(name, now())
                else:
                    self.restart_timeouts()
            except KubeError as error:
                log.warning("Cannot confirm that a scheduler is silent", scheduler=name, problem=str(error))
                self.restart_timeouts()
                return

    async def _still_silent(self, name: str) -> bool:
        cached, stored = self.schedulers.get(name), await self._client.get(SCHEDULERS, name)
        if stored is None:
            return True
        stored = stored.filled_from(self._defaults)
        if cached is None or (cached.uid, cached.spec) != (stored.uid, stored.spec):
            return False
        if (reference := stored.spec.lease) is None:
            return stored.last_update in (None, cached.last_update)
        lease = await self._client.get(LEASES.within(reference.namespace), reference.name)
        watch = self._leases.get(reference)
        seen = watch.reflector.objects.get(reference.name) if watch else None
        return lease is None or lease.heartbeat in (None, seen.heartbeat if seen else None)
