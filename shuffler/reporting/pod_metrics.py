"""Times each pod's wait for its bind, and counts the pods that get past the router.

The router cannot count those: it may be down, or not be called at all.
"""

from collections import Counter

from shuffler.api.groups import serving
from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.cache.changes import PodBound, PodCreated, SchedulersChanged
from shuffler.cache.state import ClusterState
from shuffler.reporting.metrics import Metrics


class PodMetrics:
    """Anybody who may create pods can make up a scheduler name, so one that no Scheduler has gets no series.

    The cluster's own scheduler is the exception, as that is what a group is compared with.
    """

    def __init__(self, state: ClusterState, metrics: Metrics, own_namespace: str) -> None:
        self._state = state
        self._metrics = metrics
        self._own_namespace = own_namespace
        self._served_by: dict[str, str] = {}
        self._groups: set[str] = set()  # Those where routing makes a difference.
        state.changes.subscribe(self._renew_series, SchedulersChanged)
        state.changes.subscribe(self._bound, PodBound)
        state.changes.subscribe(self._created, PodCreated)

    def _renew_series(self, _: SchedulersChanged) -> None:
        schedulers = self._state.schedulers.values()
        served_by = {DEFAULT_SCHEDULER: DEFAULT_SCHEDULER} | serving(schedulers, self._state.states)
        sizes = Counter(each.spec.group for each in schedulers)
        groups = {name for name, size in sizes.items() if name and (size > 1 or name == DEFAULT_SCHEDULER)}
        for name in set(self._served_by.values()).difference(served_by.values()):
            self._metrics.pod_wait.remove(name)
        for name in {each.name for each in schedulers if each.spec.group}.intersection(served_by.values()):
            self._metrics.pod_wait.labels(name)
        for group in self._groups - groups:
            self._metrics.unrouted.remove(group)
        for group in groups:
            self._metrics.unrouted.labels(group)
        self._served_by, self._groups = served_by, groups

    def _bound(self, change: PodBound) -> None:
        if scheduler := self._served_by.get(change.scheduler_name):
            self._metrics.pod_wait.labels(scheduler).observe(change.waited)

    def _created(self, change: PodCreated) -> None:
        group, namespace = change.pod.unrouted_name, change.pod.name.partition("/")[0]
        if group in self._groups and (group, namespace) != (DEFAULT_SCHEDULER, self._own_namespace):
            self._metrics.unrouted.labels(group).inc()
