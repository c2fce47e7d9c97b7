"""Runs the real router on loopback, and has the API server call it."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from shuffler.admin.needs_binder import RIGHT
from shuffler.admin.yaml_writer import to_yaml
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.process import Process, free_port

ROUTER = "zz-node-shuffler-router"  # Webhooks are called in the order of their names.
BINDER = "node-shuffler-binder"


def refusals(binds: Counter[str]) -> int:
    """Of `RouterProcess.binds`, those that the scheduler had to try again."""
    return binds.total() - sum(binds[result] for result in ("admitted", "unreadable", "unguarded"))


def eviction_webhook(
    client_config: Mapping[str, object], prefix: str, failure_policy: str, caller: str
) -> dict[str, object]:
    """For the binder's configuration, as the chart has it."""
    marked = (
        ".status.?conditions.orValue([]).exists(each, each.type == 'DisruptionTarget' && "
        "each.status == 'True' && each.?reason.orValue('') == 'PreemptionByScheduler')"
    )
    account = "^system:serviceaccount:[^:]+:kube-scheduler-"
    conditions = {
        "caller": caller,
        "is-a-kube-scheduler": f"request.userInfo.username.matches('{account}')",
        "marks-a-victim": f"object{marked} && !oldObject{marked}",
    }
    statuses = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/status"]}
    return {
        "name": f"{prefix}.evictions.nodeshuffler.io",
        "admissionReviewVersions": ["v1"],
        "clientConfig": client_config,
        "failurePolicy": failure_policy,
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": 5,
        "rules": [{**statuses, "scope": "Namespaced", "operations": ["UPDATE"]}],
        "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
    }


class RouterProcess:
    process: Process

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self.port, self._metrics_port = free_port(), free_port()
        self.metrics_url = f"http://127.0.0.1:{self._metrics_port}/metrics"
        self.directory = Path(tempfile.mkdtemp(prefix="router-", dir=plane.directory))

    @contextlib.contextmanager
    def serving(self, group: str) -> Iterator[Process]:
        """The API server calls it on entry. It makes its own certificate, as in a cluster."""
        names_it = {"name": "names-the-group", "expression": f"object.spec.schedulerName == '{group}'"}
        self._register(
            "Mutating", ROUTER, "route", ["pods"], ["CREATE", "UPDATE"], matchConditions=[names_it]
        )
        self._register("Validating", BINDER, "bind", ["pods/binding", "bindings"], ["CREATE"])
        self._plane.apply(to_yaml(*binder_right()))
        with self._start() as process:
            self._wait_until_judging()
            self._wait_until_routing(group)
            process.wait_until(self.leads, "the binder")
            yield process

    def get(self, path: str) -> str:
        """From the metrics address. Empty while nothing listens."""
        try:
            with contextlib.closing(
                HTTPConnection("127.0.0.1", self._metrics_port, timeout=10)
            ) as connection:
                connection.request("GET", path)
                return connection.getresponse().read().decode()
        except (OSError, HTTPException):
            return ""

    def leads(self) -> bool:
        return any(each.value for each in self._samples("leader_election_master_status"))

    def binds(self) -> Counter[str]:
        """Those that it has answered, by result and without zeros."""
        counts = Counter[str]()
        for each in self._samples("shuffler_binds_total"):
            counts[each.labels["result"]] += int(each.value)
        return +counts

    def _samples(self, name: str) -> list[Sample]:
        families = text_string_to_metric_families(self.get("/metrics"))
        return [each for family in families for each in family.samples if each.name == name]

    def _register(
        self, kind: str, name: str, path: str, resources: list[str], operations: list[str], **more: object
    ) -> None:
        """Simpler than the chart's, which also spares the router some calls and lets pods by without it."""
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": resources, "operations": operations}
        webhook = {
            "name": "all.binder.nodeshuffler.io" if path == "bind" else "all.route.nodeshuffler.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": f"https://127.0.0.1:{self.port}/{path}"},
            "sideEffects": "NoneOnDryRun",
            "rules": [rule],
        }
        evict = {"url": f"https://127.0.0.1:{self.port}/evict"}
        evictions = [eviction_webhook(evict, "members", "Fail", "true")] * (path == "bind")
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{kind}WebhookConfiguration"}
        self._plane.apply(
            to_yaml({**head, "metadata": {"name": name}, "webhooks": [webhook | more, *evictions]})
        )

    def _start(self, *flags: str) -> Process:
        addresses = f"--address=127.0.0.1:{self.port}", f"--metrics-address=127.0.0.1:{self._metrics_port}"
        self.process = self._plane.start_shuffler(
            "router", *addresses, *flags, log=self.directory / "router.log"
        )
        return self.process

    def _wait_until_judging(self) -> None:
        self._probe("bind", "bindings", {"metadata": {"name": "probe"}, "target": {"name": "probe"}})

    def _wait_until_routing(self, group: str) -> None:
        self._probe("route", "pods", pod_body("probe", group, 0))

    def _probe(self, webhook: str, resource: str, body: object) -> None:
        """Sends dry runs until one has reached the webhook."""

        def called() -> bool:
            with contextlib.suppress(ShufflerError):  # There is no such pod to bind.
                self._plane.request("POST", f"/api/v1/namespaces/default/{resource}?dryRun=All", body)
            return any(each.value for each in self._samples(f"shuffler_{webhook}_duration_seconds_count"))

        self._wait_until_ready()
        self.process.wait_until(called, f"the router's webhook /{webhook}")

    def _wait_until_ready(self) -> None:
        self.process.wait_until(lambda: self.get("/readyz") == "ok\n", "the router")


def binder_right() -> list[dict[str, object]]:
    """What tells a group's admission policy that the binder is installed."""
    rbac = "rbac.authorization.k8s.io"
    common = {"apiVersion": f"{rbac}/v1", "metadata": {"name": BINDER}}
    granted = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": BINDER},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": "system:serviceaccounts"}],
    }
    return [
        {**common, "kind": "ClusterRole", "rules": [RIGHT]},
        {**common, "kind": "ClusterRoleBinding", **granted},
    ]
