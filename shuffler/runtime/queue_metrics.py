"""The metrics that a work queue keeps of itself."""

from collections.abc import Callable, Collection

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from shuffler.runtime.timing import now

DURATION_BUCKETS = (0.001, 0.01, 0.1, 1, 10, 100, 1000)
_QUEUE_NAME = "nodes"


class QueueMetrics:
    """Named as client-go's work queue names them, so that existing dashboards work."""

    def __init__(self, registry: CollectorRegistry | None = None) -> None:
        def counter(name: str, text: str) -> Counter:
            return Counter(f"workqueue_{name}", text, ["name"], registry=registry).labels(_QUEUE_NAME)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"workqueue_{name}", text, ["name"], registry=registry).labels(_QUEUE_NAME)

        def histogram(name: str, text: str) -> Histogram:
            family = Histogram(
                f"workqueue_{name}", text, ["name"], registry=registry, buckets=DURATION_BUCKETS
            )
            return family.labels(_QUEUE_NAME)

        self.adds = counter("adds_total", "Nodes added to the queue.")
        self.retries = counter("retries_total", "Nodes queued again after a failure.")
        self.queue_duration = histogram("queue_duration_seconds", "Time that a node waited in the queue.")
        self.work_duration = histogram("work_duration_seconds", "Time that the work on a node took.")
        self._depth = gauge("depth", "Nodes waiting in the queue.")
        self._unfinished = gauge("unfinished_work_seconds", "Total age of the work in progress.")
        self._longest = gauge("longest_running_processor_seconds", "Age of the oldest work in progress.")

    def follow(self, depth: Callable[[], int], start_times: Callable[[], Collection[float]]) -> None:
        self._depth.set_function(depth)
        self._unfinished.set_function(lambda: sum(now() - start for start in start_times()))
        self._longest.set_function(lambda: max((now() - start for start in start_times()), default=0))
