"""Real kube-schedulers race for the last room. The extender holds each between its look and its bind."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from shuffler.admin.yaml_writer import to_yaml
from shuffler.api.keys import LABEL, OWNER
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.kube_scheduler import start_kube_scheduler
from testbed.races import alone
from testbed.races.racers import packing, racer, small_node
from testbed.trace import Trace
from tests.admission.binder.extender import binding_extender
from tests.admission.members import configs, start
from tests.admission.pods import MEMBERS, add_nodes, metric, pod, pods_in
from tests.support.api import NODES
from tests.support.waiting import eventually, eventually_equal

SLOTS = 2  # Of each node.
DEFAULT = "default-scheduler"


@pytest.fixture
def slow(stack):
    """The `extenders` of a configuration."""
    return stack.enter_context(SlowExtender(delay=0.1)).configuration()["extenders"]


def settled(cluster):
    """Each pod's node, once all are bound or marked. A pod whose bind was refused is neither."""

    def read():
        pods = cluster.get(pods_in())["items"]
        marks = [each["status"].get("conditions", [{}])[0] for each in pods]
        tried = all(mark.get("status") == "True" or mark.get("reason") == "Unschedulable" for mark in marks)
        return tried and {each["metadata"]["name"]: each["spec"].get("nodeName") for each in pods}

    return eventually(read, timeout=120)


def race(cluster, name, rounds, schedulers, owners=("a", "b"), *, guarded=True):
    """Each round has a node for each owner, and twice as many pods as fit. Returns the pods on each node."""
    nodes = []
    for pool in (f"{name}-{number}" for number in range(rounds)):
        for owner in owners:
            node = small_node(f"{pool}-{owner}", SLOTS, {"pool": pool, LABEL: owner})
            node["metadata"]["annotations"][OWNER] = owner
            nodes.append(cluster.create(NODES, node)["metadata"]["name"])
        pods = [pod(None, each, 1, nodeSelector={"pool": pool}) for each in schedulers]
        with ThreadPoolExecutor(len(pods)) as threads:
            copies = 2 * SLOTS * len(owners) // len(pods)
            list(threads.map(lambda body: cluster.create(pods_in(), body), copies * pods))

    def filled():
        taken = Counter(settled(cluster).values())
        least = SLOTS if guarded else 0  # Without a binder, all of a round's pods may land on one node.
        return all(taken[node] >= least for node in nodes) and [taken[node] for node in nodes]

    return eventually(filled)


def test_four_schedulers_fill_every_slot_and_no_more_though_one_binds_through_an_extender(
    cluster, router, stack, slow
):
    extender, made = stack.enter_context(binding_extender(cluster))
    racers = [*(racer(name, extenders=slow) for name in "abc"), racer("d", extenders=[*slow, extender])]
    start(cluster, stack, racers)
    assert max(race(cluster, "unguarded", 3, "abcd", guarded=False)) > SLOTS
    made.clear()
    running = router(alone=True)

    assert race(cluster, "guarded", 8, "abcd") == [SLOTS] * 16
    assert set(made) == {201, 409}
    assert metric(running, "shuffler_binds_total", result="requests") >= 8


def test_a_group_beside_the_clusters_own_scheduler_with_the_router_and_without(cluster, router, stack, slow):
    members, own = MEMBERS[:2], racer("own", extenders=slow)
    cluster.control_plane.apply(to_yaml(*own.objects()))
    configuration = own.configuration()
    configuration["profiles"][0]["schedulerName"] = DEFAULT
    stack.callback(
        start_kube_scheduler(cluster.control_plane, own.namespace, own.object_name, configuration).kill
    )
    start(cluster, stack, configs(2, base=packing(extenders=slow)))
    running = router()

    assert race(cluster, "guarded", 5, ["shards", DEFAULT], members) == [SLOTS] * 10
    assert metric(running, "shuffler_binds_total", result="requests") > 0

    running.process.kill()
    for member in members:
        add_nodes(cluster, member, 1, pool="roomy")
    for scheduler in (*members, DEFAULT):
        cluster.create(pods_in(), pod(scheduler, scheduler, nodeSelector={"pool": "roomy"}))

    def outcome(name):
        condition = cluster.get(f"{pods_in()}/{name}")["status"].get("conditions", [{}])[0]
        return (
            "waits" if "failed calling webhook" in condition.get("message", "") else condition.get("status")
        )

    eventually_equal(lambda: [outcome(name) for name in (*members, DEFAULT)], ["True", "waits", "True"])


async def test_one_scheduler_alone_is_never_refused(cluster):
    results = await alone.results(cluster.control_plane, Trace.seeded().sample(every=40, offset=0))

    assert results.keys() == {"admitted"}
    assert results["admitted"] > 100
