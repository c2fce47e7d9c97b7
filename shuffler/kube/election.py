"""Leader election on a Lease, by client-go's rules but timed on the monotonic clock alone.

A candidate takes over when it has seen the Lease unchanged for a whole lease duration. A leader leads
until one renew deadline after it *sent* its last accepted renewal, and that is the shorter time. This is
not fencing: a write already on its way may land later, which is why every write is conditional.
"""

import asyncio
import math
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from shuffler.api.objects import Lease, Pause
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.errors import ConflictError, KubeError, NotFoundError, StatusError
from shuffler.kube.pause_watch import PauseWatch
from shuffler.kube.resources import LEASES
from shuffler.kube.wire import format_micro_time
from shuffler.runtime.environment import Environment
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import Wakeup, WallClock, now
from shuffler.settings import Settings

log = Log(__name__)

LEASE_NAME = "node-shuffler"
BINDER_LEASE_NAME = "node-shuffler-binder"


class Election:
    """Also keeps the pause, which is on the same Lease. Deleting that, to force a failover, must not end it.

    With `--no-leader-elect` it leads as soon as it has looked for a pause. In a dry run it just leads.
    While it is not `eligible`, it only looks at the Lease. Each claim and renewal writes `annotations`.
    """

    def __init__(
        self,
        client: Client,
        settings: Settings,
        on_change: Callable[[], None],
        clock: WallClock,
        environment: Environment,
        *,
        name: str = LEASE_NAME,
        eligible: Callable[[], bool] = lambda: True,
        annotations: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self._name, self._eligible, self._annotations = name, eligible, annotations
        self._random = environment.random
        self._client = client
        self._lease_duration = settings.leader_elect_lease_duration
        self._renew_deadline = settings.leader_elect_renew_deadline
        self._retry_period = settings.leader_elect_retry_period
        self._leases = LEASES.within(settings.leader_elect_namespace or client.namespace)
        self._on_change = on_change
        self._clock = clock
        self._lease: Lease | None = None  # As last seen, even if it has since been deleted.
        self._lease_changed_at = 0.0
        self._settings = settings
        self.leading_until = math.inf if settings.dry_run else -math.inf
        self.problem: str | None = None  # Why the last attempt on the Lease failed.
        self.identity = f"{socket.gethostname()}_{environment.new_id()[:8]}"
        self.term = int(settings.dry_run)  # Goes up each time that this process starts to lead.
        self._wakeup = Wakeup()
        self._pause_watch = PauseWatch(
            client,
            self._leases,
            name,
            settings.watch_timeout,
            environment,
            on_change=on_change,
            on_lost=self._wakeup.set,
        )

    @property
    def pause(self) -> Pause | None:
        return self._pause_watch.pause

    @property
    def lease(self) -> Lease | None:
        return self._pause_watch.lease

    @property
    def leading(self) -> bool:
        """Ask before every write: this turns false on time even if the process was frozen meanwhile."""
        return now() < self.leading_until

    @property
    def leader(self) -> str | None:
        """Who held the Lease when it was last read."""
        return self._lease.holder or None if self._lease else None

    def look_now(self) -> None:
        """Do not wait for the next period to take or renew the Lease."""
        self._wakeup.set()

    async def run(self) -> None:
        if self._settings.dry_run:
            return
        try:
            await run_all(self._pause_watch.run, self._keep_campaigning)
        finally:
            self.leading_until = -math.inf

    async def _keep_campaigning(self) -> None:
        while True:
            started = now()
            delay = await self._campaign()
            self._on_change()
            await self._wakeup.wait(started + delay)

    async def release(self) -> None:
        """Let a standby take over at once. First stop all writing, and `run` or being eligible."""
        if self._lease is None or self._held_by_another():
            return
        try:
            async with asyncio.timeout(self._retry_period):
                for _ in range(2):  # A cancelled renewal may still land, between our read and our write.
                    lease = await self._client.get(self._leases, self._name)
                    if lease is None or lease.holder != self.identity:
                        return
                    try:
                        await self._write(lease, {"holderIdentity": ""})
                    except ConflictError:
                        continue
                    log.info("Released the leader Lease")
                    return
        except (KubeError, TimeoutError) as error:
            log.warning("Cannot release the leader Lease; it will expire", problem=str(error) or "timed out")

    async def _campaign(self) -> float:
        """One attempt to take or keep the Lease. Returns the time until the next."""
        period, problem, delay = self._retry_period, None, None
        try:
            async with asyncio.timeout(self._renew_deadline / 2):
                await (self._renew_or_acquire() if self._settings.leader_elect else self._read_pause())
        except ConflictError:
            pass  # Another candidate was quicker.
        except (KubeError, TimeoutError) as error:
            problem, delay = str(error) or "timed out", busy_delay(error, self._random)
        if problem and problem != self.problem:
            log.warning("Cannot reach the leader Lease; retrying", problem=problem)
        self.problem = problem
        # A standby looks twice as often, so that it takes a released Lease within one period.
        return max(delay or 0, period if self.leading and self._settings.leader_elect else period / 2)

    async def _read_pause(self) -> None:
        try:
            lease = await self._client.get(self._leases, self._name)
        except StatusError as error:
            if error.status == HTTPStatus.FORBIDDEN:  # Whoever runs without election may grant no Leases.
                self.leading_until, self.term = math.inf, 1
            raise
        if lease is not None:
            self._pause_watch.observe(lease)
        self.leading_until, self.term = math.inf, 1
        if lease is None:
            await self._restore_pause()

    async def _renew_or_acquire(self) -> None:
        if self.leading and self._eligible():
            with suppress(ConflictError, NotFoundError):
                await self._claim(self._lease)
                return
        lease = await self._client.get(self._leases, self._name)
        if lease is not None:
            self._observe(lease)
        if self._held_by_another() or not self._eligible():
            self.leading_until = -math.inf
            if lease is None:
                await self._restore_pause()
        else:
            await self._claim(lease)

    async def _restore_pause(self) -> None:
        """Put a deleted Lease back as it was, before a new replica creates one that has no pause."""
        if self._pause_watch.lost:
            spec: dict[str, Any] = {}
            if last := self._lease:
                spec = {
                    "holderIdentity": last.holder,
                    "leaseDurationSeconds": last.duration,
                    "renewTime": last.renewed and format_micro_time(last.renewed),
                    "leaseTransitions": last.transitions,
                }
            await self._write(None, spec)
            log.info("Put the pause back on the deleted leader Lease; `shuffler resume` ends it")

    def _held_by_another(self) -> bool:
        if self._lease is None or self._lease.holder in (None, "", self.identity):
            return False
        return now() < self._lease_changed_at + (self._lease.duration or self._lease_duration)

    async def _claim(self, lease: Lease | None) -> None:
        sent, time = now(), format_micro_time(self._clock())
        spec: dict[str, Any] = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self._lease_duration),
            "renewTime": time,
        }
        if lease is None or lease.holder != self.identity:
            spec |= {"acquireTime": time, "leaseTransitions": lease.transitions + 1 if lease else 0}
        self._observe(await self._write(lease, spec))
        if not self.leading:
            self.term += 1
        self.leading_until = sent + self._renew_deadline

    async def _write(self, lease: Lease | None, spec: dict[str, Any]) -> Lease:
        ours = self._annotations()
        if lease is None:
            metadata = {"name": self._name, "annotations": {**self._pause_watch.pause_annotations, **ours}}
            return await self._client.create(self._leases, {"metadata": metadata, "spec": spec})
        metadata = {"resourceVersion": lease.version, **({"annotations": ours} if ours else {})}
        return await self._client.patch(self._leases, self._name, {"metadata": metadata, "spec": spec})

    def _observe(self, lease: Lease) -> None:
        previous, self._lease = self._lease, lease
        if previous is None or (previous.holder, previous.renewed) != (lease.holder, lease.renewed):
            self._lease_changed_at = now()
        if lease.holder not in (None, "", self.identity, previous.holder if previous else None):
            log.info("Standing by", leader=lease.holder)
        self._pause_watch.observe(lease)
        self._on_change()
