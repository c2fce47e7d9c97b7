"""Nodes with a role, which is a label with an empty value, on the real API server."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from shuffler.cli import main
from tests.support.cluster import NODES
from tests.support.waiting import eventually_equal

QUICK = "--settle=100ms"
INFRA = "node-role.kubernetes.io/infra"


@pytest.fixture
def ask(cluster):
    def run(*arguments):
        result = CliRunner().invoke(main, [*arguments, f"--kubeconfig={cluster.kubeconfig}", "-ojson"])
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def shares(cluster, names):
    return Counter(map(cluster.owners().get, names))


def test_nodes_whose_label_is_empty_are_a_pool_apart_from_those_without_it(cluster, controller, ask):
    cluster.add_schedulers(*"abc")
    infra = cluster.add_nodes(6, owner="a", labels={INFRA: ""})
    for owner, count in {"a": 4, "b": 10, "c": 10}.items():
        plain = cluster.add_nodes(count, owner=owner)
    spread = f"--spread-by={INFRA}"
    planned, recorder = ask("plan", spread), cluster.record()

    controller(QUICK, spread)

    eventually_equal(lambda: shares(cluster, infra), dict.fromkeys("abc", 2))
    eventually_equal(cluster.sizes, dict.fromkeys("abc", 10))
    eventually_equal(lambda: len(recorder.moves()), 8)
    assert [(row["pool"], row["target"]) for row in planned["pools"]] == [("-", 8)] * 3 + [('""', 2)] * 3
    assert [ask("explain", name, spread)["pool"] for name in (infra[0], plain[0])] == ['""', "-"]


@pytest.mark.parametrize(
    "selector",
    [{"matchLabels": {INFRA: ""}}, {"matchExpressions": [{"key": INFRA, "operator": "In", "values": [""]}]}],
    ids=["matchLabels", "In"],
)
def test_a_selector_for_an_empty_value_follows_the_label_as_it_comes_and_goes(cluster, controller, selector):
    cluster.add_scheduler("a")
    cluster.add_scheduler("infra", nodeSelector=selector)
    for name, labels in {"empty": {INFRA: ""}, "missing": {}, "other": {INFRA: "true"}}.items():
        cluster.add_node(name, labels=labels)
    controller(QUICK)
    eventually_equal(cluster.owners, {"empty": "infra", "missing": "a", "other": "a"})

    for name, value in {"empty": None, "missing": ""}.items():
        cluster.patch(f"{NODES}/{name}", {"metadata": {"labels": {INFRA: value}}})
    eventually_equal(cluster.owners, {"empty": "a", "missing": "infra", "other": "a"})
