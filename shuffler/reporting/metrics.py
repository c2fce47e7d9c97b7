"""The controller's counters and histograms."""

from functools import cache, partial
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from maintainer import EnqueueReason
from shuffler.api.handoff import Outcome
from shuffler.partitions.changes import HandoffEnded, WriteEnded
from shuffler.partitions.node.queue_metrics import DURATION_BUCKETS, QueueMetrics

_CONVERGENCE_BUCKETS = (0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800)
_POD_WAIT_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.queue = QueueMetrics(registry)
        counter, histogram = partial(Counter, registry=registry), partial(Histogram, registry=registry)
        self.rebalances = counter("shuffler_rebalances_total", "Plans that moved something.")
        self.convergence = histogram(
            "shuffler_convergence_seconds",
            "Time from a change until every node is covered and the partitions are fair.",
            buckets=_CONVERGENCE_BUCKETS,
        )
        self.planning = histogram(
            "shuffler_planning_seconds",
            "Time that one plan of the partitions took.",
            buckets=DURATION_BUCKETS,
        )
        moves = counter("shuffler_moves_total", "Writes of an owner.", ["reason", "result"])
        results = ("success", "conflict", "error")
        self._moves = {labels: moves.labels(*labels) for labels in product(EnqueueReason, results)}
        handoffs = counter("shuffler_handoffs_total", "Handoffs that have ended.", ["result"])
        self._handoffs = {result: handoffs.labels(result) for result in Outcome}
        self.pod_wait = histogram(
            "shuffler_pod_wait_seconds",
            "Time from a pod's creation, or the lifting of its gates, until it is bound.",
            ["scheduler"],
            buckets=_POD_WAIT_BUCKETS,
        )
        self.unrouted = counter(
            "shuffler_unrouted_pods_total", "New pods that name a group, and were not routed.", ["group"]
        )
        requests = counter(
            "rest_client_requests_total", "Requests to the API server.", ["code", "method", "host"]
        )
        self._requests = cache(requests.labels)

    def count_request(self, code: str, method: str, host: str) -> None:
        self._requests(code, method, host).inc()

    def count_write(self, change: WriteEnded) -> None:
        self._moves[change.reason, change.result].inc()

    def count_handoff(self, change: HandoffEnded) -> None:
        self._handoffs[change.outcome].inc()
