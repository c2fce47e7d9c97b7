"""A kube-scheduler that takes back a refused pod also takes its rival's host port off the node."""

import threading

from testbed.kube_scheduler import KubeScheduler
from testbed.races.racers import racer, small_node
from tests.admission.binder.extender import PATIENCE, extender
from tests.admission.pods import pod, pods_in
from tests.support.api import NODES
from tests.support.waiting import eventually


def with_port(name, scheduler_name, **spec):
    body = pod(name, scheduler_name, 1, **spec)
    body["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return body


def test_a_scheduler_that_has_lost_sight_of_a_port_is_steered_to_another_node(cluster, router, stack):
    looked, go = threading.Event(), threading.Event()

    def choose(_, nodes):
        looked.set()
        go.wait(PATIENCE)
        return nodes

    def is_tainted():
        return bool(cluster.get(f"{NODES}/small")["spec"].get("taints"))

    for name, cores in (("small", 2), ("large", 20)):  # It packs, and so prefers the small one.
        cluster.create(NODES, small_node(name, cores))
    extenders = stack.enter_context(extender(choose))["extenders"]
    stack.enter_context(KubeScheduler(cluster.control_plane, racer("loser", extenders=extenders)))
    router(alone=True)
    cluster.create(pods_in(), with_port("late", "loser"))
    assert looked.wait(PATIENCE)
    cluster.create(pods_in(), with_port("rival", "other", nodeName="small"))
    binding = {"metadata": {"name": "late"}, "target": {"name": "small"}}
    path = f"{pods_in()}/late/binding?dryRun=All"
    eventually(lambda: cluster.request("POST", path, json=binding).status_code == 409)
    go.set()

    assert eventually(lambda: cluster.get(f"{pods_in()}/late")["spec"].get("nodeName")) == "large"
    eventually(lambda: not is_tainted())
