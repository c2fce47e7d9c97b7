"""The binder's Prometheus metrics."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from shuffler.admission.binder.verdict import Result

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2, 5)
_MOST_SCHEDULERS = 256  # Whoever creates a pod chooses its scheduler's name.
_UNKNOWN = ""


class BinderMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        gauge = partial(Gauge, registry=registry)
        self._binds = Counter(
            "shuffler_binds_total", "Binds, by how they ended.", ["scheduler", "result"], registry=registry
        )
        self._series: dict[str, dict[Result, Counter]] = {}
        self._of(_UNKNOWN)
        self.duration = Histogram(
            "shuffler_bind_duration_seconds",
            "Time from the headers of a bind's review until its answer.",
            buckets=_BUCKETS,
            registry=registry,
        )
        self.refused_evictions = Counter(
            "shuffler_refused_evictions_total",
            "Evictions that were refused because the preemptor seemed to fit without.",
            registry=registry,
        )
        self.reservations = gauge("shuffler_reservations", "Admitted binds that the watch has yet to show.")
        self.longest_refusal = gauge(
            "shuffler_longest_refusal_seconds", "For how long one waiting pod has been refused at every try."
        )
        self.leader = gauge("leader_election_master_status", "1 on the replica that leads.", ["name"])

    def count(self, result: Result, scheduler: str = _UNKNOWN) -> None:
        self._of(scheduler)[result].inc()

    def _of(self, scheduler: str) -> dict[Result, Counter]:
        if scheduler not in self._series:
            if len(self._series) > _MOST_SCHEDULERS:
                return self._series[_UNKNOWN]
            self._series[scheduler] = {result: self._binds.labels(scheduler, result) for result in Result}
        return self._series[scheduler]
