"""The alerts fire when they should, name metrics that exist, and are explained."""

import shutil
import subprocess
from pathlib import Path

import yaml

from tests.manifests.rendering import MANIFESTS, ROOT, kustomize
from tests.support.debian import debian_program
from tests.support.prometheus import metric_names, prometheus
from tests.support.waiting import eventually, eventually_equal

CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = yaml.safe_load((MANIFESTS / "monitoring" / "alerts.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule["expr"] for group in RULES["groups"] for rule in group["rules"]}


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


def test_the_service_monitor_selects_the_metrics_service():
    monitor = kustomize("monitoring")["ServiceMonitor", "node-shuffler"]["spec"]
    service = kustomize()["Service", "node-shuffler-metrics"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


def test_a_real_prometheus_finds_every_metric_that_an_alert_names(cluster, controller, tmp_path):
    cluster.add_nodes(6)
    cluster.add_schedulers("a", "b")
    names = set().union(*map(metric_names, ALERTS.values()))
    assert len(names) >= len(ALERTS)
    with prometheus(tmp_path, controller(), controller()) as query:
        eventually_equal(lambda: {name for name in names if query(name)}, names)
        eventually(lambda: query("sum(shuffler_partition_nodes) == 6 and count(up == 1) == 2"))
        eventually_equal(lambda: [name for name, expression in ALERTS.items() if query(expression)], [])
