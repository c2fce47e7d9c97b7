"""Keeps one NodePartition for each Scheduler, for `kubectl get` and `kubectl wait`."""

import asyncio
import math

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from maintainer import SchedulerState
from shuffler.api.objects import BINDS_GUARDED, WRITES_REJECTED, Condition, NodePartition, PartitionStatus
from shuffler.cache.changes import PodsChanged, SchedulersChanged, StateChanged
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.errors import ConflictError, KubeError, NotFoundError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import NODE_PARTITIONS
from shuffler.partitions.changes import MoveChanged, Planned
from shuffler.reporting.progress import Progress
from shuffler.reporting.summary import NO_BINDER, Partition, Summary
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
_GUARDED = Condition(BINDS_GUARDED, "True", "BinderLeads", "A binder checks each bind.")
_UNGUARDED = Condition(BINDS_GUARDED, "False", "NoBinder", f"{NO_BINDER.capitalize()}.")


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

    def __init__(self, state: ClusterState, client: Client, progress: Progress) -> None:
        self._state = state
        self._client = client
        self._progress = progress
        self._attempts: dict[str, _Attempt] = {}
        self._wakeup = Wakeup()
        notice, timeout = self._wakeup.notice, state.settings.watch_timeout
        handlers = Handlers[NodePartition](notice, notice, notice)
        self._reflector = Reflector(client, NODE_PARTITIONS, handlers, timeout, environment=state.environment)
        state.changes.subscribe(notice, SchedulersChanged, StateChanged, PodsChanged, MoveChanged, Planned)

    async def run(self) -> None:
        await run_all(self._reflector.run, self._keep_publishing)

    async def _keep_publishing(self) -> None:
        while True:
            await self._wakeup.wait(await self._publish())
            await asyncio.sleep(_REST)

    async def _publish(self) -> float:
        """One pass. Returns when the next is due."""
        if self._reflector.problem or not self._reflector.installed or not self._may_write():
            return NEVER
        summary, rejections = self._progress.summary(), self._progress.rejections  # It may read every node.
        wanted = {each.name: each for each in summary.partitions if each.name in summary.schedulers}
        self._attempts = {
            name: self._attempts.get(name, _Attempt()) for name in wanted.keys() | self._reflector.objects
        }
        outdated = []
        for name, attempt in self._attempts.items():
            stored = self._reflector.objects.get(name)
            status = self._status(wanted[name], summary, rejections, stored) if name in wanted else None
            if not (stored and stored.status == status) and not attempt.stands(stored, status):
                rest = _POD_COUNTS_REST if _differ_only_in(_POD_COUNTS, stored, status) else 0
                only_counts = _differ_only_in(_COUNTS, stored, status)
                outdated.append((only_counts, attempt.not_before + rest, name, stored, status))
        due = sorted(entry for entry in outdated if entry[1] <= now())
        for only_counts, _, name, stored, status in due[:_MOST_WRITES]:
            if not self._may_write():
                break
            await self._try_write(name, stored, status)
            if only_counts and self._progress.imbalance:
                break  # They are out of date again at once, and node writes come first.
        return min((max(at, self._attempts[name].not_before) for _, at, name, *_ in outdated), default=NEVER)

    def _may_write(self) -> bool:
        return self._state.may_act and self._progress.targets is not None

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
        self, partition: Partition, summary: Summary, rejections: str | None, stored: NodePartition | None
    ) -> PartitionStatus:
        before = stored.status if stored else PartitionStatus()
        name, time = partition.name, format_time(self._state.clock())
        conditions = [Condition("Balanced", *self._balanced(partition, rejections))]
        if summary.schedulers[name].spec.group:
            conditions.append(_GUARDED if self._state.binder_leads else _UNGUARDED)
        since = {(each.type, each.status): each.last_transition_time for each in before.conditions}
        pending = summary.pods.in_groups.get(name)
        cause, moved_at = self._progress.last_moves.get(name, (before.last_cause, None))
        return PartitionStatus(
            state=partition.state,
            nodes=partition.nodes,
            target_nodes=partition.target,
            scheduler_timeout=format_duration(self._state.settings.scheduler_timeout),
            last_cause=cause,
            last_move_time=format_time(moved_at) if moved_at else before.last_move_time,
            conditions=tuple(
                replace(c, last_transition_time=since.get((c.type, c.status)) or time) for c in conditions
            ),
            pending_pods=pending.pods if pending else None,
            unschedulable_pods=pending.unschedulable if pending else None,
        )

    def _balanced(self, partition: Partition, rejections: str | None) -> tuple[str, str, str]:
        """That condition's status, reason and message."""
        state, progress = self._state, self._progress
        if partition.state is SchedulerState.UNKNOWN:
            return "Unknown", "SchedulerUnknown", state.maintainer.describe(partition.name)
        if rejections:
            return "False", WRITES_REJECTED, rejections
        if progress.balanced and progress.refusal:
            return "Unknown", "PlanTooLarge", f"No node moves for fairness: {progress.refusal}."
        if progress.balanced and progress.partitions.status().waiting_for_plugins:
            return "Unknown", "PluginFailing", "Some nodes wait for a plugin; see the log."
        if progress.balanced and (partition.state is SchedulerState.ACTIVE or not partition.nodes):
            return "True", "Balanced", "Every partition is within the tolerance."
        if state.pause:
            return "False", "Paused", "Moves wait for `shuffler resume`."
        if progress.balanced:
            return "False", "NoTaker", "No Active scheduler may take its nodes."
        return "False", "Rebalancing", "Nodes have yet to move."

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
