"""Watches pods, what nodes offer them, and their volumes: on the leader, and only while there is a group."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from shuffler.api.scheduling import PodSummary
from shuffler.cluster import changes
from shuffler.cluster.pods import Pods, Watching
from shuffler.cluster.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.minor_version import MinorVersion
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import Resource, T
from shuffler.kube.scheduling.nodes import NODE_SUMMARIES
from shuffler.kube.scheduling.pods import UNFINISHED, pod_summaries
from shuffler.kube.scheduling.volumes import CLAIM_SUMMARIES, STORAGE_CLASS_SUMMARIES, VOLUME_SUMMARIES
from shuffler.kube.wire import parse_time
from shuffler.runtime.supervision import Tasks, run_all
from shuffler.runtime.timing import now

_LINGER = 0.05


class PodWatch:
    """A failure here is not the state's `problem`: only loans wait for it."""

    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._client = client
        self._term = 0  # Of the watches that are running.
        self._tasks = Tasks()
        self.run = self._tasks.run
        state.changes.subscribe(self._follow, changes.SchedulersChanged, changes.TermChanged)

    def _follow(self, _: changes.Change) -> None:
        state = self._state
        term = state.term if any(each.spec.group for each in state.schedulers.values()) else 0
        if term != self._term:
            self._term, state.pods = term, Pods()
            self._tasks.set(None, _Watches(state, self._client).run if term else None)
            state.changes.emit(changes.PodWatchChanged())


class _Watches:
    """They fill the `Pods` that the state has now, and no later one."""

    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._client = client
        self._pods = pods = state.pods
        self._reflectors: list[Reflector[Any]] = []
        self._server = MinorVersion(client)
        self._pod_watch = self._watch(pod_summaries(lambda: self._server.minor), self._update_pod, UNFINISHED)
        self._watch(CLAIM_SUMMARIES, pods.update_claim)
        pods.nodes = self._watch(NODE_SUMMARIES).objects
        pods.volumes = self._watch(VOLUME_SUMMARIES).objects
        pods.storage_classes = self._watch(STORAGE_CLASS_SUMMARIES).objects
        self._judge_health()

    async def run(self) -> None:
        await self._server.read()
        await run_all(*(reflector.run for reflector in self._reflectors), self._server.follow)

    def _watch(
        self,
        resource: Resource[T],
        update: Callable[[T | None, T | None], None] | None = None,
        only: str = "",
    ) -> Reflector[T]:
        state = self._state

        def changed(old: T | None, new: T | None) -> None:
            if state.pods is self._pods and not (old and new and replace(old, version=new.version) == new):
                if update:
                    update(old, new)
                state.changes.emit(changes.RoomChanged())

        handlers = Handlers[T](
            partial(changed, None), lambda old: changed(old, None), self._report_health, update=changed
        )
        timeout, environment = state.settings.watch_timeout, state.environment
        reflector = Reflector(
            self._client,
            resource,
            handlers,
            timeout,
            field_selector=only,
            linger=lambda: _LINGER,
            environment=environment,
        )
        self._reflectors.append(reflector)
        return reflector

    def _update_pod(self, old: PodSummary | None, new: PodSummary | None) -> None:
        pending, emit = self._pods.pending, self._state.changes.emit
        before = pending.get(old.name) if old else None
        self._pods.update_pod(old, new, now(), 0 if old else self._age(new))
        after = pending.get(new.name) if new else None
        if new and new.unbound and not old and self._pods.current:
            emit(changes.PodCreated(new.unbound.workload))
        if new and new.node and before:
            emit(changes.PodBound(before.unbound.workload.scheduler_name, now() - before.since))
        if new and before and before.marked_at is not None:
            node = new.node or (after.unbound.nominated_node if after else "")
            if node:
                emit(
                    changes.PodPlaced(before.unbound.workload, node, bool(new.node), now() - before.marked_at)
                )
        if bool(before and before.needs_node) != bool(after and after.needs_node):
            emit(changes.DemandChanged())

    def _age(self, pod: PodSummary | None) -> float:
        """A timestamp has whole seconds, by another clock. So a pod that the watch shows counts as new."""
        if self._pod_watch.problem is None or not (pod and pod.unbound):
            return 0
        created = parse_time(pod.unbound.created)
        return max((self._state.clock() - created).total_seconds(), 0) if created else 0

    def _report_health(self) -> None:
        self._judge_health()
        self._state.changes.emit(changes.PodWatchChanged())

    def _judge_health(self) -> None:
        worst = max(self._reflectors, key=lambda each: list(Watching).index(_watching(each)))
        self._pods.watching, self._pods.problem = _watching(worst), worst.problem


def _watching(reflector: Reflector[Any]) -> Watching:
    if reflector.problem is None:
        return Watching.CURRENT
    if reflector.in_touch or not reflector.tried:
        return Watching.LISTING
    return Watching.FORBIDDEN if reflector.forbidden else Watching.FAILING
