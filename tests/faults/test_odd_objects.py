"""Objects that are valid to the API server but odd to us. None may stop the work on any other."""

import json

from shuffler.api.keys import LAST_MOVE, PAUSED
from tests.support.cluster import NODES, SCHEDULERS, definition, leases
from tests.support.waiting import eventually, eventually_equal

PARTITIONS = "/apis/nodeshuffler.io/v1alpha1/nodepartitions"
EVENTS = "/api/v1/namespaces/default/events"
LONGEST_NAME = ".".join(["x" * 63] * 3 + ["y" * 61])


def published(cluster, field):
    return {
        item["metadata"]["name"]: item.get("status", {}).get(field)
        for item in cluster.get(PARTITIONS)["items"]
    }


def last_move(cluster, node):
    return json.loads(cluster.metadata()[node]["annotations"][LAST_MOVE])


def test_odd_nodes_are_placed_like_any_other_with_one_write_each(cluster, controller):
    cluster.add_schedulers("a", "b")
    for name in ("bare", LONGEST_NAME):
        cluster.create(NODES, {"metadata": {"name": name}})
    cluster.add_node("empty-owner", owner="")
    for number, garbage in enumerate(["", '{"from": ', "[1]", '{"from": 7}', "\u0000\n\U0001f4a5" * 1000]):
        cluster.add_node(f"garbage-{number}", annotations={LAST_MOVE: garbage})
    cluster.add_node("owned-by-a", owner="a", annotations={LAST_MOVE: "garbage"})
    cluster.add_node("owned-by-b", owner="b")
    unowned = [name for name, owner in cluster.owners().items() if not owner]
    recorder = cluster.record()

    controller()
    eventually_equal(cluster.sizes, {"a": 5, "b": 5})
    assert recorder.counts() == dict.fromkeys(unowned, 1)
    assert {last_move(cluster, name)["reason"] for name in unowned} == {"NoSchedulerName"}


def test_an_owner_that_only_resembles_a_scheduler_is_none(cluster, controller):
    lookalikes = {"upper": "Batch", "padded": "batch ", "forged": 'batch"\nERROR forged'}
    cluster.add_scheduler("batch")
    for name, owner in lookalikes.items():
        cluster.add_node(name, owner=owner)
    cluster.add_node("plain")

    shuffler = controller("--scheduler-timeout=1s")
    eventually_equal(cluster.sizes, {"batch": 4})
    for name, owner in lookalikes.items():
        move = last_move(cluster, name)
        assert (move["from"], move["reason"]) == (owner, "InactiveScheduler")
        assert "there is no Scheduler of that name" in move["cause"]
    eventually_equal(lambda: published(cluster, "nodes"), {"batch": 4})
    assert "\nERROR" not in shuffler.logs()


def test_no_nodes_at_all_and_then_fewer_than_schedulers_one_with_the_longest_name(cluster, controller):
    names = ["a", "b", "c", LONGEST_NAME]
    cluster.add_schedulers(*names)
    recorder = cluster.record()
    shuffler = controller("--tolerance=0")
    eventually_equal(lambda: published(cluster, "nodes"), dict.fromkeys(names, 0))
    assert [c[0]["status"] for c in published(cluster, "conditions").values()] == ["True"] * 4

    nodes = cluster.add_nodes(2)
    eventually(lambda: None not in cluster.sizes())
    assert list(cluster.sizes().values()) == [1, 1]
    nodes += cluster.add_nodes(2)
    eventually_equal(cluster.sizes, dict.fromkeys(names, 1))
    assert recorder.counts() == dict.fromkeys(nodes, 1)

    for name in "abc":
        cluster.delete_scheduler(name)
    eventually_equal(cluster.sizes, {LONGEST_NAME: 4})
    uid = cluster.metadata(SCHEDULERS)[LONGEST_NAME]["uid"]
    eventually(lambda: cluster.get(EVENTS, fieldSelector=f"involvedObject.uid={uid}")["items"])
    warnings = [line for line in shuffler.logs().splitlines() if "WARNING" in line]
    assert all("its share is less than a node" in line for line in warnings)
    assert len(warnings) < len(names)  # Whichever got the first node was never without one.


def test_garbage_in_the_pause_annotation_stops_all_writes(cluster, controller):
    cluster.create(leases(), {"metadata": {"name": "node-shuffler", "annotations": {PAUSED: "{yes"}}})
    cluster.add_scheduler("a")
    cluster.add_nodes(2)
    controller("--settle=0")
    eventually_equal(lambda: published(cluster, "targetNodes"), {"a": 2})
    assert cluster.sizes() == {None: 2}


def test_a_scheduler_with_an_invalid_spec_is_unknown_while_it_beats_and_says_why(cluster, controller):
    def says_why():
        return {
            name: conditions[0]["message"].startswith(f"{name} is Unknown, its spec is invalid: ")
            and "spec.lease" in conditions[0]["message"]
            for name, conditions in published(cluster, "conditions").items()
            if conditions and name in invalid
        }

    crd = definition(SCHEDULERS)
    version = crd["spec"]["versions"][0]
    version["schema"]["openAPIV3Schema"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    cluster.install_crd(crd)
    invalid = {
        "text": "kube-system/batch",
        "empty": {"namespace": "", "name": ""},
        "slash": {"namespace": "kube-system/batch", "name": "batch"},
    }
    for name, lease in invalid.items():
        cluster.add_scheduler(name, lease=lease)
        cluster.add_nodes(1, owner=name)
    heartbeats = {name: cluster.heartbeat(name) for name in invalid}
    cluster.add_scheduler("sound")
    cluster.patch(f"{SCHEDULERS}/sound/status", {"status": "not an object"})
    cluster.add_nodes(4)

    controller("--scheduler-timeout=3s")
    frozen = {"sound": 4, **dict.fromkeys(invalid, 1)}
    eventually_equal(cluster.sizes, frozen)
    eventually_equal(says_why, dict.fromkeys(invalid, True))

    heartbeats["text"].stop()
    eventually_equal(cluster.sizes, {"sound": 5, "empty": 1, "slash": 1})
    cluster.patch(f"{SCHEDULERS}/empty", {"spec": None})
    eventually_equal(cluster.sizes, {"sound": 3, "empty": 3, "slash": 1})
