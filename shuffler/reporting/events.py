"""Events, for `kubectl describe`. They are best effort, and never hold up the work."""

import asyncio
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

from maintainer import SchedulerState
from shuffler.api.objects import Node, Scheduler
from shuffler.cache.changes import MovesPlanned, PolicyRead, SchedulersChanged
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client, retry_when_busy
from shuffler.kube.election import LEASE_NAME
from shuffler.kube.errors import KubeError
from shuffler.kube.resources import BY_KIND, EVENTS, LEASES, SCHEDULERS, Resource
from shuffler.runtime.logs import Log
from shuffler.units import format_time

log = Log(__name__)

_BACKLOG = 1000
_LONGEST_MESSAGE = 1024


class Events:
    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._client = client
        self._backlog: asyncio.Queue[dict[str, Any]] = asyncio.Queue(_BACKLOG)
        state.changes.subscribe(self._states_changed, SchedulersChanged)
        state.changes.subscribe(self._planned, MovesPlanned)
        state.changes.subscribe(self._policy_read, PolicyRead)

    def warn(self, on: Node | Scheduler | None, reason: str, message: str) -> None:
        """What is about the controller itself goes on the leader Lease."""
        if on:
            of = BY_KIND[on.kind] if isinstance(on, Node) else SCHEDULERS
            self._add(of, on.name, on.uid, reason, message, normal=False)
        else:
            leases = LEASES.within(self._state.settings.leader_elect_namespace or self._client.namespace)
            uid = self._state.lease.uid if self._state.lease else ""
            self._add(leases, LEASE_NAME, uid, reason, message, normal=False)

    def _policy_read(self, _: PolicyRead) -> None:
        if self._state.term and self._state.refused_reload:
            self.warn(None, "PolicyRefused", str(self._state.refused_reload))

    def _states_changed(self, change: SchedulersChanged) -> None:
        for transition in change.transitions if self._state.term else ():
            well = transition.after in (SchedulerState.ACTIVE, SchedulerState.DRAINING)
            self._record(transition.scheduler, transition.after, transition.cause, normal=well)

    def _planned(self, change: MovesPlanned) -> None:
        gains, losses, cause = Counter[str](), Counter[str](), change.review.describe()
        for flow in change.review.flows:
            gains[flow.target] += flow.nodes
            losses[flow.source or ""] += flow.nodes
        for name in sorted({*gains, *losses}):
            message = f"Nodes to gain: {gains[name]}, to lose: {losses[name]}. Cause: {cause}"
            self._record(name, "Rebalancing", message, normal=True)

    async def run(self) -> None:
        while True:
            event = await self._backlog.get()
            events = EVENTS.within(event["involvedObject"].get("namespace", EVENTS.namespace))
            try:
                await retry_when_busy(
                    partial(self._client.create, events, event), self._state.environment.random
                )
            except KubeError as error:
                log.recurring("Cannot record an Event", problem=str(error))

    def _record(self, name: str, reason: str, message: str, *, normal: bool) -> None:
        if scheduler := self._state.schedulers.get(name):
            self._add(SCHEDULERS, name, scheduler.uid, reason, message, normal=normal)

    def _add(
        self, of: Resource[Any], name: str, uid: str, reason: str, message: str, *, normal: bool
    ) -> None:
        time = format_time(self._state.clock())
        event = {
            "metadata": {"name": f"{name[:200].rstrip('.-')}.{self._state.environment.new_id()}"},
            "involvedObject": {"apiVersion": of.api_version, "kind": of.kind, "name": name, "uid": uid}
            | ({"namespace": of.namespace} if of.namespace else {}),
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
