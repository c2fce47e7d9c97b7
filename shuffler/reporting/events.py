"""Events on Schedulers, for `kubectl describe`. They are best effort, and never hold up the work."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from maintainer import SchedulerState, Transition
from shuffler.api.objects import Scheduler
from shuffler.kube.client import Client, retry_when_busy
from shuffler.kube.errors import KubeError
from shuffler.kube.resources import EVENTS, SCHEDULERS
from shuffler.kube.wire import format_time
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import WallClock

log = Log(__name__)

_BACKLOG = 1000
_LONGEST_MESSAGE = 1024


class Events:
    def __init__(self, client: Client, schedulers: Mapping[str, Scheduler], clock: WallClock) -> None:
        self._client = client
        self._schedulers = schedulers
        self._clock = clock
        self._backlog: asyncio.Queue[dict[str, Any]] = asyncio.Queue(_BACKLOG)

    def state_changed(self, transition: Transition) -> None:
        well = transition.after in (SchedulerState.ACTIVE, SchedulerState.DRAINING)
        self._record(transition.scheduler, transition.after, transition.cause, normal=well)

    def rebalancing(self, cause: str, gains: Mapping[str, int], losses: Mapping[str, int]) -> None:
        for name in sorted({*gains, *losses}):
            message = f"Nodes to gain: {gains.get(name, 0)}, to lose: {losses.get(name, 0)}. Cause: {cause}"
            self._record(name, "Rebalancing", message, normal=True)

    async def run(self) -> None:
        while True:
            event = await self._backlog.get()
            try:
                await retry_when_busy(partial(self._client.create, EVENTS, event))
            except KubeError as error:
                log.recurring("Cannot record an Event", problem=str(error))

    def _record(self, name: str, reason: str, message: str, *, normal: bool) -> None:
        if (scheduler := self._schedulers.get(name)) is None:
            return
        time = format_time(self._clock())
        event = {
            "metadata": {"name": f"{name[:200].rstrip('.-')}.{secrets.token_hex(8)}"},
            "involvedObject": {
                "apiVersion": SCHEDULERS.api_version,
                "kind": SCHEDULERS.kind,
                "name": name,
                "uid": scheduler.uid,
            },
            "type": "Normal" if normal else "Warning",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": "node-shuffler"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._backlog.put_nowait(event)
