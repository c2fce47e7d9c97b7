"""The router's Prometheus metrics."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from shuffler.admission.groups import Groups
from shuffler.admission.router.rules import Route, Skip
from shuffler.api.pods import Rule

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2)
_TO_MEMBERS = (Rule.DEVICES, Rule.KEY, Rule.TOPOLOGY, Rule.PREEMPTOR, Rule.FULL, Rule.TURN)


class RouterMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = partial(Counter, registry=registry)
        self._routed = counter(
            "shuffler_routed_pods_total", "New pods given to a scheduler.", ["group", "scheduler", "rule"]
        )
        self._members: set[tuple[str, str]] = set()  # Those that have series: the group, and the name.
        skipped = counter("shuffler_router_skipped_pods_total", "Pods admitted unchanged.", ["reason"])
        self.skipped = {reason: skipped.labels(reason) for reason in Skip}
        self.duration = Histogram(
            "shuffler_route_duration_seconds",
            "Time from a review's headers until its answer.",
            buckets=_BUCKETS,
            registry=registry,
        )
        self.certificate_expiry = Gauge(
            "shuffler_router_certificate_expiry_timestamp_seconds",
            "When the certificate in use expires.",
            registry=registry,
        )

    def count(self, group: str, route: Route) -> None:
        self._routed.labels(group, route.scheduler_name, route.rule).inc()

    def follow(self, groups: Groups) -> None:
        """A member's series start at zero, and end with it."""
        members = {(group, each.scheduler_name) for group, every in groups.members.items() for each in every}
        for rule in _TO_MEMBERS:
            for member in members - self._members:
                self._routed.labels(*member, rule)
            for member in self._members - members:
                self._routed.remove(*member, rule)
        self._members = members
