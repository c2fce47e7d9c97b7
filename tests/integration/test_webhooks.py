"""A webhook from the policy file decides real nodes."""

import json

import pytest

from tests.plugins.webhook_server import WebhookServer
from tests.support.api import NODES, SCHEDULERS
from tests.support.waiting import eventually, eventually_equal


def policy(path, request):
    """Each call obeys the node's label of its own name."""
    wanted = request["schedulingUnit"]["labels"].get(path[1:])
    if path == "/select":
        names = [each["cluster"]["metadata"]["name"] for each in request["clusterScores"]]
        return {"selectedClusterNames": [wanted] if wanted else names}
    name = request["cluster"]["metadata"]["name"]
    return {"selected": wanted in (None, name)} if path == "/filter" else {"score": int(wanted == name)}


@pytest.fixture
def server():
    with WebhookServer(policy) as server:
        yield server


@pytest.fixture
def start(controller, server, tmp_path):
    def start(**options):
        paths = {f"{call}Path": f"/{call}" for call in ("filter", "score", "select")}
        webhooks = [{"name": "compliance", "urlPrefix": server.url, **paths, **options}]
        file = {
            "apiVersion": "nodeshuffler.io/v1alpha1",
            "kind": "ShufflerConfiguration",
            "webhooks": webhooks,
        }
        (tmp_path / "policy.json").write_text(json.dumps(file))
        return controller("--config", tmp_path / "policy.json")

    return start


def test_filter_score_and_select_each_decide_and_only_a_change_of_labels_asks_again(cluster, server, start):
    cluster.add_scheduler("a")
    cluster.add_beating_scheduler("b")
    wanted = {
        node: owner
        for call in ("filter", "score", "select")
        for owner in "ab"
        for node in cluster.add_nodes(4, labels={call: owner})
    }
    start()
    eventually_equal(cluster.owners, wanted)

    cluster.patch(f"{SCHEDULERS}/b/status", {"status": {"metricsStatus": {"pendingPods": 3}}})
    cluster.patch(f"{NODES}/node-0001/status", {"status": {"phase": "Running"}})
    cluster.patch(f"{NODES}/node-0002", {"metadata": {"annotations": {"example.com/seen": "now"}}})
    cluster.patch(f"{NODES}/node-0000", {"metadata": {"labels": {"filter": "b"}}})
    eventually(lambda: cluster.owners()["node-0000"] == "b")
    # Two filters, a score for each that is left, and a select; and all that again for the relabelled node.
    assert len(server.requests) == 8 * 4 + 16 * 5 + 4

    cluster.patch(f"{SCHEDULERS}/a", {"metadata": {"labels": {"tier": "gold"}}})
    eventually(lambda: "gold" in str(server.requests))


def test_nothing_moves_while_it_is_down_and_waiting_nodes_are_placed_when_it_is_back(cluster, server, start):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(4, owner="a")
    cluster.add_nodes(2)
    recorder = cluster.record()
    server.reply = lambda *_: None
    shuffler = start()
    eventually(lambda: (shuffler.metric("shuffler_plugin_failures_total", plugin="compliance") or 0) > 6)
    eventually_equal(lambda: shuffler.metric("shuffler_unplaceable_nodes") > 0, True)
    assert recorder.writes() == []
    assert "Plugin compliance failed" in shuffler.logs()

    server.reply = policy
    eventually_equal(cluster.sizes, {"a": 3, "b": 3})


def test_an_ignored_failure_places_nodes_without_it_and_it_has_its_say_when_back(cluster, server, start):
    cluster.add_schedulers("a", "b")
    cluster.add_nodes(4, labels={"filter": "b"})
    server.reply = lambda *_: 503
    start(failurePolicy="Ignore")
    eventually_equal(cluster.sizes, {"a": 2, "b": 2})
    server.reply = policy
    eventually_equal(cluster.sizes, {"b": 4})
