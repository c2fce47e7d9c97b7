"""The metrics that the queue keeps of itself."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from shuffler.runtime.timing import now

DURATION_BUCKETS = (0.001, 0.01, 0.1, 1, 10, 100, 1000)
_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)


class QueueMetrics:
    """Named as client-go's work queue names them, so that existing dashboards work."""

    def __init__(self, registry: CollectorRegistry | None = None) -> None:
        def metric(kind: type[_Metric], name: str, text: str, **options: Any) -> _Metric:
            return kind(f"workqueue_{name}", text, ["name"], registry=registry, **options).labels("nodes")

        def duration(name: str, text: str) -> Histogram:
            return metric(Histogram, f"{name}_duration_seconds", text, buckets=DURATION_BUCKETS)

        self.adds = metric(Counter, "adds_total", "Nodes added to the queue.")
        self.retries = metric(Counter, "retries_total", "Nodes queued again after a failure.")
        self.queue_duration = duration("queue", "Time that a node waited in the queue.")
        self.work_duration = duration("work", "Time that the work on a node took.")
        self._depth = metric(Gauge, "depth", "Nodes waiting in the queue.")
        self._unfinished = metric(Gauge, "unfinished_work_seconds", "Total age of the work in progress.")
        self._longest = metric(
            Gauge, "longest_running_processor_seconds", "Age of the oldest work in progress."
        )

    def follow(self, depth: Callable[[], int], start_times: Callable[[], Collection[float]]) -> None:
        self._depth.set_function(depth)
        self._unfinished.set_function(lambda: sum(now() - start for start in start_times()))
        self._longest.set_function(lambda: max((now() - start for start in start_times()), default=0))
