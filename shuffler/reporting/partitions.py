"""Keeps one NodePartition for each Scheduler, for `kubectl get` and `kubectl wait`."""

import asyncio
import math
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from maintainer import SchedulerState
from shuffler.api.objects import WRITES_REJECTED, Condition, NodePartition, PartitionStatus
from shuffler.cache.changes import (
    BinderChanged,
    MoveChanged,
    NodeChanged,
    PendingChanged,
    PodWatchChanged,
    Reviewed,
    SchedulersChanged,
)
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.errors import ConflictError, KubeError, NotFoundError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NODE_PARTITIONS
from shuffler.reporting.summary import Partition, Summary
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import NEVER, Wakeup, now
from shuffler.units import format_duration, format_time

log = Log(__name__)

_POD_COUNTS = ("pending_pods", "unschedulable_pods")
_LAST_MOVE = ("last_cause", "last_move_time")
_COUNTS = ("nodes", "target_nodes", *_POD_COUNTS, *_LAST_MOVE)
_REMOVED = ("lentNodes", "borrowedNodes")  # Version 0.1.0 stored them, and Helm upgrades no CRD.
_REST = 0.25  # After a pass.
_POD_COUNTS_REST = 5.0  # They change all the time in a busy cluster.
_MOST_WRITES = 10  # In a pass, so that a new Scheduler never waits behind all the others.


def balanced(partition: Partition, summary: Summary) -> Condition:
    """The Balanced condition, without its time."""
    if partition.state is SchedulerState.UNKNOWN:
        status, reason, message = "Unknown", "SchedulerUnknown", partition.description
    elif summary.rejections:
        status, reason, message = "False", WRITES_REJECTED, summary.rejections
    elif summary.balanced and summary.refusal:
        status, reason, message = "Unknown", "PlanTooLarge", f"No node moves for fairness: {summary.refusal}."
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


class _Attempt(Struct, frozen=True):
    """The last write of one NodePartition."""

    not_before: float = -math.inf  # Of the next.
    failures: int = 0
    status: PartitionStatus | None = None  # What was accepted.
    versions: tuple[str, ...] = ()  # Before and after that.

    def stands(self, stored: NodePartition | None, status: PartitionStatus | None) -> bool:
        """The watch has yet to show it, or the server has altered it. Writing it again would not help."""
        return stored is not None and stored.version in self.versions and status == self.status


class PartitionPublisher:
    """Writes only what differs. Nothing that the controller decides depends on it."""

    def __init__(self, state: ClusterState, client: Client, summary: Callable[[], Summary | None]) -> None:
        self._state = state
        self._client = client
        self._summary = summary  # None when this replica must not write.
        self._attempts: dict[str, _Attempt] = {}
        self._wakeup = Wakeup()
        notice, timeout = self._wakeup.notice, state.settings.watch_timeout
        handlers = Handlers[NodePartition](notice, notice, notice)
        self._reflector = Reflector(client, NODE_PARTITIONS, handlers, timeout, environment=state.environment)
        state.changes.subscribe(notice, NodeChanged, MoveChanged, SchedulersChanged, Reviewed)
        state.changes.subscribe(notice, BinderChanged, PendingChanged, PodWatchChanged)

    async def run(self) -> None:
        await run_all(self._reflector.run, self._keep_publishing)

    async def _keep_publishing(self) -> None:
        while True:
            await self._wakeup.wait(await self._publish())
            await asyncio.sleep(_REST)

    async def _publish(self) -> float:
        """One pass. Returns when the next is due."""
        if self._reflector.problem or not self._reflector.installed or not (summary := self._summary()):
            return NEVER
        wanted = {partition.name: partition for partition in summary.partitions if partition.registered}
        self._attempts = {
            name: self._attempts.get(name, _Attempt()) for name in wanted.keys() | self._reflector.objects
        }
        outdated = []
        for name, attempt in self._attempts.items():
            stored = self._reflector.objects.get(name)
            status = self._status(wanted[name], summary, stored) if name in wanted else None
            if not (stored and stored.status == status) and not attempt.stands(stored, status):
                rest = _POD_COUNTS_REST if _differ_only_in(_POD_COUNTS, stored, status) else 0
                only_counts = _differ_only_in(_COUNTS, stored, status)
                outdated.append((only_counts, attempt.not_before + rest, name, stored, status))
        due = sorted(entry for entry in outdated if entry[1] <= now())
        for only_counts, _, name, stored, status in due[:_MOST_WRITES]:
            if not self._summary():
                break
            await self._try_write(name, stored, status)
            if only_counts and summary.imbalance:
                break  # They are out of date again at once, and node writes come first.
        return min((max(at, self._attempts[name].not_before) for _, at, name, *_ in outdated), default=NEVER)

    async def _try_write(
        self, name: str, stored: NodePartition | None, status: PartitionStatus | None
    ) -> None:
        environment, failures = self._state.environment, self._attempts[name].failures + 1
        try:
            versions = await self._write(name, stored, status)
        except KubeError as error:
            if not isinstance(error, ConflictError | NotFoundError):  # With those, the watch is behind.
                log.recurring("Cannot write a NodePartition", problem=str(error))
            await asyncio.sleep(busy_delay(error, environment.random) or 0)
            self._attempts[name] = _Attempt(now() + environment.backoff(Failure.STATUS, failures), failures)
        else:
            self._attempts[name] = _Attempt(now(), 0, status, versions)

    def _status(
        self, partition: Partition, summary: Summary, stored: NodePartition | None
    ) -> PartitionStatus:
        before = stored.status if stored else PartitionStatus()
        name, groups, time = partition.name, summary.groups, format_time(self._state.clock())
        conditions = [balanced(partition, summary), groups.binds_guarded if name in groups.members else None]
        since = {(each.type, each.status): each.last_transition_time for each in before.conditions}
        backlog = groups.backlogs.get(name)
        moved_at = summary.moved_at.get(name)
        return PartitionStatus(
            state=partition.state,
            nodes=partition.nodes,
            target_nodes=partition.target,
            scheduler_timeout=format_duration(self._state.settings.scheduler_timeout),
            last_cause=summary.causes.get(name, before.last_cause),
            last_move_time=format_time(moved_at) if moved_at else before.last_move_time,
            conditions=tuple(
                replace(each, last_transition_time=since.get((each.type, each.status)) or time)
                for each in filter(None, conditions)
            ),
            pending_pods=backlog.pending if backlog else None,
            unschedulable_pods=backlog.unschedulable if backlog else None,
        )

    async def _write(
        self, name: str, stored: NodePartition | None, status: PartitionStatus | None
    ) -> tuple[str, ...]:
        """Returns the versions before and after."""
        if status is None:
            await self._client.delete(NODE_PARTITIONS, name)
            return (stored.version,) if stored else ()
        stored = stored or await self._client.create(NODE_PARTITIONS, {"metadata": {"name": name}})
        fields = msgspec.to_builtins(status) | dict.fromkeys(_REMOVED)
        patch = {"metadata": {"resourceVersion": stored.version}, "status": fields}
        return stored.version, (await self._client.patch(NODE_PARTITIONS, name, patch, "status")).version


def _differ_only_in(
    fields: tuple[str, ...], stored: NodePartition | None, status: PartitionStatus | None
) -> bool:
    if stored is None or status is None:
        return False
    return replace(stored.status, **{field: getattr(status, field) for field in fields}) == status
