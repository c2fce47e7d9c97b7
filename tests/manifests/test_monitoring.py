"""The alerts fire when they should, name metrics that exist, and are explained. The dashboard has data."""

import json
import math
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from testbed.router import Router
from tests.manifests.rendering import MANIFESTS, ROOT, chart, kustomize
from tests.support.api import SCHEDULERS
from tests.support.debian import debian_program
from tests.support.pods import PODS, add_pod
from tests.support.prometheus import metric_names, prometheus
from tests.support.waiting import eventually, eventually_equal

CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = yaml.safe_load((MANIFESTS / "monitoring" / "alerts.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule["expr"] for group in RULES["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((MANIFESTS / "monitoring" / "dashboard.json").read_text())
QUERIES = {
    (panel["title"], target["refId"]): target["expr"].replace("$__rate_interval", "2m")
    for panel in DASHBOARD["panels"]
    for target in panel["targets"]
}
DOWN = "Scheduler states", "B"  # Empty while all is well.


@pytest.fixture
def other_controller():
    """Scraped in the same job, it serves a metric that all controllers have, with our queue's name."""
    registry = CollectorRegistry()
    Gauge("workqueue_depth", "", ["name"], registry=registry).labels("nodes").set(1000)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    yield SimpleNamespace(address=f"127.0.0.1:{server.server_port}")
    server.shutdown()
    server.server_close()


@pytest.fixture
def router(cluster):
    with Router(cluster.control_plane, ["g"]) as running:
        yield SimpleNamespace(address=urlsplit(running.metrics_url).netloc)


def test_promtool_finds_each_alert_firing_and_quiet_as_expected(tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(RULES))
    command = [debian_program("promtool", "prometheus"), "test", "rules", shutil.copy(CASES, tmp_path)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    covered = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert covered == {(name, firing) for name in ALERTS for firing in (True, False)}


def test_each_alert_has_a_section_in_the_runbook():
    runbook = (ROOT / "docs" / "operate.md").read_text()
    assert [name for name in ALERTS if f"\n### {name}\n" not in runbook] == []


def test_the_service_monitor_scrapes_the_controller_and_the_router_once_each():
    objects = chart("--set=monitoring.enabled=true,router.groups={g}")
    monitor = objects["ServiceMonitor", "node-shuffler"]["spec"]
    (selector,), (endpoint,) = monitor["selector"]["matchExpressions"], monitor["endpoints"]
    scraped = {
        name
        for (kind, name), each in objects.items()
        if kind == "Service"
        and each["metadata"]["labels"][selector["key"]] in selector["values"]
        and endpoint["port"] in [port["name"] for port in each["spec"]["ports"]]
    }
    assert (selector["operator"], scraped) == (
        "In",
        {"node-shuffler-metrics", "node-shuffler-router-metrics"},
    )


def test_the_dashboard_is_shipped_for_grafanas_sidecar_and_names_no_data_source():
    config_map = kustomize("monitoring")["ConfigMap", "node-shuffler-dashboard"]
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["node-shuffler.json"]) == DASHBOARD
    (variable,) = DASHBOARD["templating"]["list"]
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {"${" + variable["name"] + "}"}


def test_the_dashboard_keeps_other_controllers_out_of_the_metrics_that_all_have():
    for expression in QUERIES.values():
        shared = expression.count("workqueue_") + expression.count("rest_client_")
        assert expression.count("and on (job, instance) shuffler_paused") == shared, expression


def test_a_real_prometheus_that_scraped_a_rebalance_and_a_bind_has_data_for_the_alerts_and_the_dashboard(
    cluster, controller, other_controller, router, tmp_path
):
    cluster.add_nodes(6)
    cluster.add_scheduler("a", labelNodes=True, group="g")
    names = set().union(*map(metric_names, [*ALERTS.values(), *QUERIES.values()]))
    assert len(names) >= len(ALERTS)
    replicas = [controller("--drain-delay=100ms", "--max-unavailable=100%") for _ in range(2)]
    with prometheus(tmp_path, *replicas, other_controller, router) as query:

        def panel(title, target="A"):
            series = query(QUERIES[title, target])
            return {"".join(one["metric"].values()): float(one["value"][1]) for one in series}

        def has_data(key):
            values = panel(*key).values()
            return bool(values) and all(map(math.isfinite, values))

        eventually(lambda: query("sum(shuffler_partition_nodes) == 6 and count(up == 1) == 4"))
        eventually_equal(lambda: [name for name, expression in ALERTS.items() if query(expression)], [])

        cluster.add_scheduler("b")
        eventually_equal(lambda: panel("Sizes against targets"), {"a": 3, "b": 3})

        cluster.patch(f"{SCHEDULERS}/b", {"spec": {"group": "g"}})
        add_pod(cluster, "late", "b", 1)
        eventually(lambda: panel("Pending pods").get("fits_nowhere"))
        node = next(name for name, owner in cluster.owners().items() if owner == "a")
        cluster.create(f"{PODS}/late/binding", {"metadata": {"name": "late"}, "target": {"name": node}})
        add_pod(cluster, "routed", "g", marked=False)
        eventually_equal(lambda: {name for name in names if query(name)}, names)
        eventually_equal(lambda: [key for key in QUERIES if not has_data(key)], [DOWN])
        assert list(panel("Wait for a bind")) == ["b"]
        assert panel("Pods watched") == {"": 1}
        assert [name for name, expression in ALERTS.items() if query(expression)] == []
        assert panel("Sizes against targets", "B") == {"a": 3, "b": 3}
        assert panel("Scheduler states") == {"active": 2, "unknown": 0, "inactive": 0, "draining": 0}
        assert panel("Leaders") == panel("Binder leaders") == {"": 1}
        assert panel("API errors") == {"": 0}
        eventually(lambda: panel("Moves by reason")["TooManyNodesInThisPartition"] > 0)
        eventually(lambda: panel("Handoffs")["committed"] > 0)
        eventually_equal(lambda: panel("Queue depth"), {"": 0})
        assert query("workqueue_depth == 1000")

        cluster.add_scheduler("c", lease={"namespace": "default", "name": "never-held"})
        eventually_equal(lambda: panel(*DOWN), {"c": 1})
        assert [each["metric"] for each in query(ALERTS["ShufflerSchedulerDown"])] == [{"scheduler": "c"}]
