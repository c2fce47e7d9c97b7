"""Counts the pods that get past the router. The router cannot: it may be down, or not be called at all."""

from collections import Counter

from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.cache.changes import PodCreated, SchedulersChanged
from shuffler.cache.state import ClusterState
from shuffler.reporting.metrics import Metrics


class UnroutedPods:
    def __init__(self, state: ClusterState, metrics: Metrics, own_namespace: str) -> None:
        self._state = state
        self._counter = metrics.unrouted
        self._own_namespace = own_namespace
        self._groups: set[str] = set()  # Those where routing makes a difference. Each has a series.
        state.changes.subscribe(self._follow_groups, SchedulersChanged)
        state.changes.subscribe(self._count, PodCreated)

    def _follow_groups(self, _: SchedulersChanged) -> None:
        sizes = Counter(each.spec.group for each in self._state.schedulers.values())
        groups = {
            group for group, size in sizes.items() if group and (size > 1 or group == DEFAULT_SCHEDULER)
        }
        for group in groups - self._groups:
            self._counter.labels(group)
        for group in self._groups - groups:
            self._counter.remove(group)
        self._groups = groups

    def _count(self, change: PodCreated) -> None:
        group, namespace = change.pod.unrouted_name, change.pod.name.partition("/")[0]
        if group in self._groups and (group, namespace) != (DEFAULT_SCHEDULER, self._own_namespace):
            self._counter.labels(group).inc()
