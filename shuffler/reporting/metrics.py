"""The Prometheus metrics. Gauges are read from the controller at scrape time, so none can go stale."""

import asyncio
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from maintainer import EnqueueReason, SchedulerState
from shuffler.api.handoff import Outcome
from shuffler.api.pods import PendingState
from shuffler.partitions.node.queue_metrics import DURATION_BUCKETS, QueueMetrics
from shuffler.reporting.groups import GroupSummary
from shuffler.reporting.summary import Summary

_CONVERGENCE_BUCKETS = (0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800)
_POD_WAIT_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.queue = QueueMetrics(registry)
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        histogram = partial(Histogram, registry=registry)
        self.rebalances = counter("shuffler_rebalances_total", "Plans that moved something.")
        self.convergence = histogram(
            "shuffler_convergence_seconds",
            "Time from a change until every node is covered and the partitions are fair.",
            buckets=_CONVERGENCE_BUCKETS,
        )
        self.planning = histogram(
            "shuffler_planning_seconds",
            "Time that one review of the partitions took.",
            buckets=DURATION_BUCKETS,
        )
        moves = counter("shuffler_moves_total", "Writes of an owner.", ["reason", "result"])
        results = ("success", "conflict", "error")
        self._moves = {labels: moves.labels(*labels) for labels in product(EnqueueReason, results)}
        handoffs = counter("shuffler_handoffs_total", "Handoffs that have ended.", ["result"])
        self._handoffs = {str(result): handoffs.labels(result) for result in Outcome}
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
        self._leader = gauge("leader_election_master_status", "1 on the replica that leads.", ["name"])
        self.paused = gauge("shuffler_paused", "1 while `shuffler pause` is in force.")
        self.policy_loaded = gauge(
            "shuffler_policy_last_reload_successful", "0 while the policy file is bad."
        )
        self._plugin_failures = counter(
            "shuffler_plugin_failures_total", "Calls that raised, hung or returned nonsense.", ["plugin"]
        )
        gauge("shuffler_tasks", "Tasks on the event loop.").set_function(lambda: len(asyncio.all_tasks()))

    def count_move(self, reason: EnqueueReason, result: str) -> None:
        self._moves[reason, result].inc()

    def plugin_failures(self, plugin: str) -> Callable[[], None]:
        """Starts a plugin's series at zero, and gives the function that counts."""
        return self._plugin_failures.labels(plugin).inc

    def count_handoff(self, result: str) -> None:
        self._handoffs[result].inc()

    def count_request(self, code: str, method: str, host: str) -> None:
        self._requests(code, method, host).inc()

    def follow(self, summary: Callable[[], Summary | None], leading: Callable[[], bool]) -> None:
        self.registry.register(_PartitionGauges(summary))
        self._leader.labels("node-shuffler").set_function(leading)


class _PartitionGauges(Collector):
    """Absent on a standby, so that sums over replicas are right."""

    def __init__(self, summary: Callable[[], Summary | None]) -> None:
        self._summary = summary

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (summary := self._summary()) is None:
            return
        nodes = GaugeMetricFamily("shuffler_partition_nodes", "Nodes owned.", labels=["scheduler"])
        targets = GaugeMetricFamily(
            "shuffler_partition_target_nodes", "Nodes that an exact plan would give.", labels=["scheduler"]
        )
        schedulers = GaugeMetricFamily("shuffler_schedulers", "Schedulers in each state.", labels=["state"])
        for partition in summary.partitions:
            nodes.add_metric([partition.name], partition.nodes)
            targets.add_metric([partition.name], partition.target)
        for state in SchedulerState:
            count = sum(p.registered and p.state is state for p in summary.partitions)
            schedulers.add_metric([state.lower()], count)
        yield from (nodes, targets, schedulers, _up_gauge(summary))
        yield GaugeMetricFamily(
            "shuffler_unowned_nodes", "Nodes with no owner, or an Inactive one.", summary.unowned
        )
        yield GaugeMetricFamily(
            "shuffler_unplaceable_nodes", "Nodes that no Active scheduler may take.", summary.unplaceable
        )
        yield GaugeMetricFamily(
            "shuffler_imbalance_nodes", "Moves still to make; 0 within the tolerance.", summary.imbalance
        )
        if summary.groups.members:
            yield from _pod_gauges(summary.groups)


def _up_gauge(summary: Summary) -> GaugeMetricFamily:
    """A scheduler that has been drained has no series, since its process may be stopped."""
    up = GaugeMetricFamily(
        "shuffler_scheduler_up", "1 if Active or Draining, 0 if Unknown or Inactive.", labels=["scheduler"]
    )
    for each in summary.partitions:
        if each.registered and (each.nodes or each.name not in summary.leaving):
            up.add_metric([each.name], each.state in (SchedulerState.ACTIVE, SchedulerState.DRAINING))
    return up


def _pod_gauges(groups: GroupSummary) -> Iterator[GaugeMetricFamily]:
    pending = GaugeMetricFamily(
        "shuffler_pending_pods", "Unbound pods of a group's members.", labels=["scheduler", "state"]
    )
    for (name, backlog), state in product(groups.backlogs.items(), PendingState):
        pending.add_metric([name, state], backlog.states[state])
    yield pending
    yield GaugeMetricFamily(
        "shuffler_pods_watched", "1 while the view of unbound pods is current.", bool(groups.backlogs)
    )
