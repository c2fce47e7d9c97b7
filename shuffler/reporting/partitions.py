"""Keeps one NodePartition for each Scheduler, for `kubectl get` and `kubectl wait`."""

import asyncio
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from maintainer import SchedulerState
from shuffler.api.objects import Condition, NodePartition, PartitionStatus
from shuffler.cluster.changes import NodeChanged, Reviewed, SchedulersChanged
from shuffler.cluster.state import ClusterState
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.errors import ConflictError, KubeError, NotFoundError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NODE_PARTITIONS
from shuffler.kube.wire import format_time
from shuffler.reporting.summary import Partition, Summary
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import Wakeup
from shuffler.units import format_duration

log = Log(__name__)

_REST = 0.25  # After a pass, and as much again for each write in it. Node writes come first.


def balanced(partition: Partition, summary: Summary) -> Condition:
    """The Balanced condition, without its time."""
    if partition.state is SchedulerState.UNKNOWN:
        status, reason, message = "Unknown", "SchedulerUnknown", partition.description
    elif summary.balanced and summary.waiting_for_plugins:
        status, reason, message = "Unknown", "PluginFailing", "Some nodes wait for a plugin; see the log."
    elif summary.balanced and (partition.state is SchedulerState.ACTIVE or not partition.nodes):
        status, reason, message = "True", "Balanced", "Every partition is within the tolerance."
    elif summary.paused:
        status, reason, message = "False", "Paused", "Moves wait for `shuffler resume`."
    elif summary.balanced:
        status, reason, message = "False", "NoTaker", "No Active scheduler may take its nodes."
    else:
        status, reason, message = "False", "Rebalancing", "Nodes have yet to move."
    return Condition("Balanced", status, reason, message)


class PartitionPublisher:
    """Writes only what differs. Nothing that the controller decides depends on it."""

    def __init__(self, state: ClusterState, client: Client, summary: Callable[[], Summary | None]) -> None:
        self._state = state
        self._client = client
        self._summary = summary  # None when this replica must not write.
        self._wakeup = Wakeup()
        notice, timeout = self._wakeup.notice, state.settings.watch_timeout
        handlers = Handlers[NodePartition](notice, notice, notice)
        self._reflector = Reflector(client, NODE_PARTITIONS, handlers, timeout, environment=state.environment)
        state.changes.subscribe(notice, NodeChanged, SchedulersChanged, Reviewed)

    async def run(self) -> None:
        await run_all(self._reflector.run, self._keep_publishing)

    async def _keep_publishing(self) -> None:
        failures, environment = 0, self._state.environment
        while True:
            await self._wakeup.wait()
            writes, error = await self._publish()
            failures = failures + 1 if error else 0
            if error:
                log.recurring("Cannot write a NodePartition", problem=str(error))
                self._wakeup.set()
            rest = busy_delay(error, environment.random) or environment.backoff(Failure.STATUS, failures)
            await asyncio.sleep(rest + _REST * (1 + writes))

    async def _publish(self) -> tuple[int, KubeError | None]:
        if self._reflector.problem or not self._reflector.installed or not (summary := self._summary()):
            return 0, None
        wanted = {partition.name: partition for partition in summary.partitions if partition.registered}
        writes, failure = 0, None
        for name in sorted(wanted.keys() | self._reflector.objects.keys()):
            stored = self._reflector.objects.get(name)
            status = self._status(wanted[name], summary, stored) if name in wanted else None
            if stored and status and stored.status == status:
                continue
            if not self._summary():
                break
            writes += 1
            try:
                await self._write(name, stored, status)
            except (ConflictError, NotFoundError):
                self._wakeup.set()  # The watch is behind.
            except KubeError as error:
                failure = error
        return writes, failure

    def _status(
        self, partition: Partition, summary: Summary, stored: NodePartition | None
    ) -> PartitionStatus:
        before = stored.status if stored else PartitionStatus()
        condition = balanced(partition, summary)
        since = next((c.last_transition_time for c in before.conditions if c.status == condition.status), "")
        return PartitionStatus(
            state=partition.state,
            nodes=partition.nodes,
            target_nodes=partition.target,
            scheduler_timeout=format_duration(self._state.settings.scheduler_timeout),
            last_cause=summary.causes.get(partition.name, before.last_cause),
            conditions=(replace(condition, last_transition_time=since or format_time(self._state.clock())),),
        )

    async def _write(self, name: str, stored: NodePartition | None, status: PartitionStatus | None) -> None:
        if status is None:
            await self._client.delete(NODE_PARTITIONS, name)
            return
        stored = stored or await self._client.create(NODE_PARTITIONS, {"metadata": {"name": name}})
        patch = {"metadata": {"resourceVersion": stored.version}, "status": msgspec.to_builtins(status)}
        await self._client.patch(NODE_PARTITIONS, name, patch, "status")
