"""Waits out the binds of a scheduler that knows nothing of handoffs.

kube-scheduler picks nodes far faster than it binds, so its backlog can outlast any fixed delay. The pods that
it might have put on a node are among those that were unbound once it had seen the node's label go. The
unschedulable mark alone clears none of them: a retried pod keeps it while it waits to be bound.
"""

import asyncio
from functools import partial

from shuffler.api.handoff import Handoff, Outcome
from shuffler.cluster.changes import MoveChanged
from shuffler.cluster.state import ClusterState
from shuffler.kube.client import Client, busy_delay, field_is
from shuffler.kube.errors import KubeError
from shuffler.kube.pods import PODS
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Wait
from shuffler.runtime.supervision import Tasks
from shuffler.runtime.timing import now

log = Log(__name__)

_SHORTEST_POLL = 0.05
_SLACK = 0.001

_Batch = dict[str, tuple[Handoff, float]]  # By node: its handoff, and since when that is Releasing.


class Drains:
    """One wait serves all of a scheduler's nodes whose label went long enough before it began."""

    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._client = client
        self._waiting: dict[str, _Batch] = {}  # By old owner. Each has a task.
        self._tasks = Tasks()
        self.run = self._tasks.run

    def wait(self, name: str) -> Wait:
        """The outcome goes into the node's record."""
        record = self._state.moves[name]
        if handoff := record.handoff:
            if handoff.source not in self._waiting:
                self._tasks.set(handoff.source, partial(self._drain, handoff.source))
            self._waiting.setdefault(handoff.source, {})[name] = handoff, record.since
        return Wait()

    async def _drain(self, source: str) -> None:
        state, waiting, delay = self._state, self._waiting[source], self._state.settings.drain_delay
        while waiting:
            await asyncio.sleep(delay)
            await asyncio.sleep(max(max(since for _, since in waiting.values()) + delay - now(), 0) + _SLACK)
            batch = {name: entry for name, entry in waiting.items() if entry[1] + delay <= now()}
            outcome = Outcome.ABORTED
            if scheduler := state.schedulers.get(source):
                outcome = await self._wait_for_backlog(scheduler.scheduler_name, batch)
            for name, entry in batch.items():
                if waiting.get(name) == entry:
                    del waiting[name]
                if self._is_current(name, batch):
                    state.moves.update(name, drained=outcome)
                    state.changes.emit(MoveChanged(name))
        del self._waiting[source]

    def _is_current(self, name: str, batch: _Batch) -> bool:
        record = self._state.moves[name]
        return (record.handoff, record.since) == batch[name]

    async def _wait_for_backlog(self, scheduler_name: str, batch: _Batch) -> Outcome:
        """The scheduler has seen the labels go by now. TIMEOUT means that the pods cannot be read."""
        quiet, patience = self._state.settings.drain_delay, self._state.settings.handoff_timeout
        selector = f"{field_is('spec.schedulerName', scheduler_name)},{field_is('spec.nodeName', '')}"
        noted: dict[str, bool] | None = None  # By UID: is it marked unschedulable?
        read_at = bound_at = changed_at = now()
        while any(self._is_current(name, batch) for name in batch):
            asked_at, rest = now(), None
            try:
                pods = (await self._client.list(PODS, selector)).items
            except KubeError as error:
                log.recurring("Cannot read pods for a drain", scheduler=scheduler_name, problem=str(error))
                if now() >= read_at + patience:
                    return Outcome.TIMEOUT
                rest = busy_delay(error, self._state.environment.random)
            else:
                read_at = now()
                left = {
                    p.uid: p.unschedulable for p in pods if p.waiting and (noted is None or p.uid in noted)
                }
                if noted is None and not left:
                    return Outcome.COMMITTED
                if left != noted:
                    changed_at = read_at
                if noted is None or len(left) < len(noted):
                    bound_at = read_at
                noted = left
                if all(left.values()) and asked_at >= bound_at + quiet:
                    return Outcome.COMMITTED
                if not all(left.values()) and asked_at >= changed_at + patience:
                    log.warning(
                        "Pods stay unbound; forcing the handoff", scheduler=scheduler_name, pods=len(left)
                    )
                    return Outcome.FORCED
            await asyncio.sleep(rest or max(quiet / 2, _SHORTEST_POLL))
        return Outcome.ABORTED
