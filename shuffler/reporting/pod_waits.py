"""Times each pod's wait for its bind, by the Scheduler that serves its scheduler name."""

from shuffler.api.groups import serving
from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.cache.changes import PodBound, SchedulersChanged
from shuffler.cache.state import ClusterState
from shuffler.reporting.metrics import Metrics


class PodWaits:
    """Anybody who may create pods can make up a scheduler name, so one that no Scheduler has gets no series.

    The cluster's own scheduler is the exception, as that is what a group is compared with.
    """

    def __init__(self, state: ClusterState, metrics: Metrics) -> None:
        self._state = state
        self._histogram = metrics.pod_wait
        self._served_by: dict[str, str] = {}
        state.changes.subscribe(self._follow_schedulers, SchedulersChanged)
        state.changes.subscribe(self._observe, PodBound)

    def _follow_schedulers(self, _: SchedulersChanged) -> None:
        schedulers, before = self._state.schedulers, set(self._served_by.values())
        self._served_by = {DEFAULT_SCHEDULER: DEFAULT_SCHEDULER}
        self._served_by |= serving(schedulers.values(), self._state.states)
        after = set(self._served_by.values())
        for name in before - after:
            self._histogram.remove(name)
        for name, scheduler in schedulers.items():
            if scheduler.spec.group and name in after:
                self._histogram.labels(name)

    def _observe(self, change: PodBound) -> None:
        if scheduler := self._served_by.get(change.scheduler_name):
            self._histogram.labels(scheduler).observe(change.waited)
