"""A real member preempts, while the binder's ledger has room for the preemptor."""

import threading

import pytest

from shuffler.admission.evictions import SINCE_MINOR
from shuffler.api.keys import LABEL, OWNER
from testbed.races.racers import small_node
from tests.admission.binder.extender import PATIENCE, binding_extender
from tests.admission.members import configs, nodes_of_pods, start
from tests.admission.pods import HOST, metric, pod, pods_in, term
from tests.admission.reviews import post, review
from tests.support.api import NODES
from tests.support.waiting import eventually, eventually_equal

CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
REFUSED = "shuffler_refused_evictions_total"


@pytest.fixture
def checked(cluster):
    """Whether this version's evictions can be refused."""
    return int(cluster.get("/version")["minor"]) >= SINCE_MINOR


@pytest.fixture
def group(cluster, router, stack):
    """Two nodes of four cores, `free` and `full`. Of two members, only `shards-2` runs."""

    def begin(victims, **base):
        for name, policy in (("urgent", "PreemptLowerPriority"), ("patient", "Never")):
            cluster.create(CLASSES, {"metadata": {"name": name}, "value": 1000, "preemptionPolicy": policy})
        for name in ("free", "full"):
            body = small_node(name, 4, {LABEL: "shards-2"})
            body["metadata"]["annotations"][OWNER] = "shards-2"
            cluster.create(NODES, body)
        for number in range(victims):
            cluster.create(pods_in(), pod(f"victim-{number}", "another", 2 / victims, nodeName="full"))
        cluster.create(pods_in(), patient("resident", "another", 2, nodeName="full"))
        cluster.add_scheduler("shards", group="shards")
        start(cluster, stack, configs(2, base=base)[1:])
        return router()

    return begin


def patient(name, scheduler, cores, **fields):
    return pod(name, scheduler, cores, priorityClassName="patient", **fields)


def victims_left(cluster):
    return sum(name.startswith("victim") for name in nodes_of_pods(cluster))


@pytest.mark.parametrize("victims", [1, 3])
def test_no_pod_is_evicted_for_room_that_a_bind_is_about_to_be_refused(
    cluster, stack, group, checked, victims
):
    """A scheduler evicts its last victim apart from the others."""
    assumed = threading.Event()

    def hold_the_doomed_bind(name):
        if name == "doomed":
            assumed.set()
            path = f"{pods_in()}/urgent"
            eventually(lambda: "nominatedNodeName" in cluster.request("GET", path).text, interval=0.05)

    extender, binds = stack.enter_context(binding_extender(cluster, hold_the_doomed_bind))
    running = group(victims, extenders=[extender | {"httpTimeout": f"{PATIENCE}s"}])
    cluster.create(pods_in(), patient("doomed", "shards-2", 3))
    assert assumed.wait(PATIENCE)
    cluster.create(pods_in(), patient("rival", "another", 2, nodeName="free"))
    cluster.create(pods_in(), pod("urgent", "shards-2", 2, priorityClassName="urgent"))

    node = eventually(lambda: nodes_of_pods(cluster)["urgent"])
    eventually_equal(lambda: sorted(binds), [201, 409])
    if checked:
        eventually(lambda: metric(running, REFUSED) or victims_left(cluster) < victims)
        assert (node, victims_left(cluster)) == ("free", victims)
    else:
        eventually_equal(lambda: (victims_left(cluster), metric(running, REFUSED)), (0, 0))


@pytest.mark.parametrize(
    ("rule", "doubted"),
    [(term("podAntiAffinity", HOST), True), ({"nodeSelector": {HOST: "full"}}, False)],
    ids=["unknown to the ledger", "a node selector"],
)
def test_a_pod_that_a_rule_keeps_from_the_free_room_still_preempts(cluster, group, checked, rule, doubted):
    running = group(2)
    web = {"labels": {"app": "web"}}
    cluster.create(pods_in(), patient("web", "another", 1, nodeName="free", metadata=web))
    cluster.create(pods_in(), patient("huge", "shards-2", 9))
    cluster.create(pods_in(), pod("urgent", "shards-2", 2, priorityClassName="urgent", **rule))

    assert eventually(lambda: nodes_of_pods(cluster)["urgent"], timeout=30) == "full"
    assert (victims_left(cluster), metric(running, REFUSED)) == (0, 2 if checked and doubted else 0)
    assert post(running, review({"metadata": 7}), path="/evict")[0] == 200
