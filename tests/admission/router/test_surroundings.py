"""What the rest of a cluster does to routing: other webhooks, silent watches, devices and default spreads."""

import base64
import json
import ssl
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from shuffler.api.keys import DEFAULT_SPREAD, ROUTED_BY, ROUTED_TO
from testbed.controller_manager import controller_manager
from tests.admission.members import configs, nodes_of_pods, spreading, start
from tests.admission.pods import (
    MEMBERS,
    ZONE,
    add_members,
    add_nodes,
    dealt,
    metric,
    name_for,
    pod,
    pods_in,
    spread,
    tried,
)
from tests.support.api import SCHEDULERS, leases
from tests.support.proxy import Proxy
from tests.support.waiting import consistently, eventually, eventually_equal

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
SERVICES = "/api/v1/namespaces/default/services"


@pytest.fixture
def proxy(cluster, stack, tmp_path):
    return stack.enter_context(Proxy(cluster.control_plane, tmp_path / "kubeconfig"))


class Policy(BaseHTTPRequestHandler):
    """A webhook that gives every pod the group's name."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = json.dumps([{"op": "add", "path": "/spec/schedulerName", "value": "shards"}]).encode()
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        answer = review | {"response": response | {"patch": base64.b64encode(patch).decode()}}
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def policy(cluster, stack):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Policy))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    stack.callback(server.shutdown)
    bundle = base64.b64encode(authority.cert_pem.bytes()).decode()
    webhook = {
        "name": "policy.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": bundle},
        "sideEffects": "None",
        "reinvocationPolicy": "IfNeeded",
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
        ],
    }
    cluster.create(WEBHOOKS, {"metadata": {"name": "policy"}, "webhooks": [webhook]})
    stack.callback(eventually_equal, lambda: name_for(cluster, pod(scheduler="other")), "other")
    stack.callback(cluster.delete, f"{WEBHOOKS}/policy")
    eventually_equal(lambda: name_for(cluster, pod(scheduler="other")), "shards")


def test_a_policy_that_is_called_again_does_not_undo_the_routing(cluster, policy, router):
    add_members(cluster, MEMBERS[:3])
    running = router()

    assert dealt(cluster, pod(scheduler=None), 30) == dict.fromkeys(MEMBERS[:3], 10)
    assert metric(running, "shuffler_routed_pods_total") == 30

    original = next(p for p in cluster.get(pods_in())["items"] if p["spec"]["schedulerName"] == "shards-2")
    assert original["metadata"]["annotations"][ROUTED_TO] == "shards-2"
    copy = pod(metadata={"annotations": original["metadata"]["annotations"]})
    assert dealt(cluster, copy, 6) == dict.fromkeys(MEMBERS[:3], 2)


def test_when_its_watches_fall_silent_it_watches_afresh_and_deals_as_before(cluster, proxy, router):
    for member in MEMBERS[:2]:
        heartbeat = cluster.add_beating_scheduler(member, by_lease=True)
        cluster.patch(f"{SCHEDULERS}/{member}", {"spec": {"group": "shards"}})
        cluster.patch(f"{leases()}/{member}", {"spec": {"leaseDurationSeconds": 3}})
        add_nodes(cluster, member, 1)
    running = router(flags=[f"--kubeconfig={proxy.kubeconfig}"])

    def deals_to_both():
        assert dealt(cluster, pod(), 2).keys() == {*MEMBERS[:2]}
        return True

    proxy.black_hole()
    eventually(lambda: deals_to_both() and "watching afresh" in running.process.output(), timeout=90)
    consistently(deals_to_both, duration=1)
    assert metric(running, "shuffler_router_skipped_pods_total") == 0

    heartbeat.stop()
    eventually_equal(lambda: dealt(cluster, pod(), 4), {"shards": 4})


def test_a_pod_that_may_get_a_device_goes_to_the_first_member(cluster, proxy, router):
    """The sandbox's server drops the name of the extended resource, so the proxy serves the class."""
    gpu = {"metadata": {"name": "gpu", "resourceVersion": "1"}, "spec": {"extendedResourceName": "a.io/gpu"}}
    listing = json.dumps({"metadata": {"resourceVersion": "1"}, "items": [gpu]}).encode()
    proxy.on(lambda call: call.reply(200, listing), verb="list", resource="deviceclasses")
    proxy.on(lambda call: call.reply(200, b""), verb="watch", resource="deviceclasses")
    add_members(cluster)
    router(flags=[f"--kubeconfig={proxy.kubeconfig}"])

    def asking(resource):
        return pod(containers=[{"name": "main", "image": "pause", "resources": {"limits": {resource: 1}}}])

    assert dealt(cluster, asking("a.io/gpu")) == {"shards": 8}
    assert dealt(cluster, asking("a.io/from-a-plugin")) == dict.fromkeys(MEMBERS, 2)
    gangs = (pod(metadata={"labels": {"scheduling.x-k8s.io/pod-group": str(n)}}) for n in range(12))
    assert {name_for(cluster, each) for each in gangs} == {"shards"}


def test_a_default_spread_holds_as_if_it_stood_in_the_pod(cluster, router, stack):
    for member, zones in zip(MEMBERS, ("aab", "abc", "ccc"), strict=False):
        for number, zone in enumerate(zones):
            labels = {ZONE: zone, "nodeshuffler.io/scheduler": member, "nodeshuffler.io/group": "shards"}
            cluster.add_node(f"{zone}-{member}-{number}", owner=member, labels=labels)
    start(cluster, stack, configs(3, base=spreading()))
    router()
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": pod()["spec"]}
    spec = {"replicas": 9, "selector": {"matchLabels": labels}, "template": template}
    cluster.create(
        "/apis/apps/v1/namespaces/default/replicasets", {"metadata": {"name": "web"}, "spec": spec}
    )

    with controller_manager(cluster.control_plane, "replicaset"):
        eventually(lambda: sum(map(bool, nodes_of_pods(cluster).values())) == 9)

    assert Counter(node[0] for node in nodes_of_pods(cluster).values()) == {"a": 3, "b": 3, "c": 3}
    assert len({each["spec"]["schedulerName"] for each in cluster.get(pods_in())["items"]}) == 1

    def rule_for(**spec):
        return tried(cluster, pod(metadata={"labels": labels}, **spec))["metadata"]["annotations"][ROUTED_BY]

    eventually_equal(rule_for, "turn")
    cluster.create(SERVICES, {"metadata": {"name": "web"}, "spec": {"selector": labels, "clusterIP": "None"}})
    eventually_equal(rule_for, "topology")
    assert rule_for(**spread(ZONE, "ScheduleAnyway")) == "turn"  # Its own constraints replace the default.
    cluster.delete(f"{SERVICES}/web")
    eventually_equal(rule_for, "turn")

    for member in MEMBERS[:3]:
        cluster.patch(f"{SCHEDULERS}/{member}", {"metadata": {"annotations": {DEFAULT_SPREAD: None}}})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "new", "uid": "1", "controller": True}
    replica = pod(metadata={"ownerReferences": [owner]})
    eventually_equal(lambda: tried(cluster, replica)["metadata"]["annotations"][ROUTED_BY], "turn")
