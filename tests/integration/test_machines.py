"""A Node, its NMNode and its CNR are one machine, and the last two kinds need not be installed."""

from tests.support.cluster import CNRS, NMNODES
from tests.support.waiting import eventually, eventually_equal


def test_a_machine_counts_once_and_its_nm_node_and_cnr_follow_its_node(cluster, controller):
    cluster.add_schedulers("a", "b")
    pairs = cluster.add_nodes(3, owner="a")
    for name in pairs:
        cluster.add_nm_node(name, owner="b")
        cluster.add_cnr(name)
    alone = ["alone-1", "alone-2", "alone-3"]
    for name in alone:
        cluster.add_nm_node(name)
    cluster.add_cnr(alone[0], owner="a")
    cluster.add_cnr("no-machine")
    versions = cluster.resource_versions()
    nm_nodes = dict.fromkeys(pairs, "a") | dict.fromkeys(alone, "b")
    cnrs = dict.fromkeys(pairs, "a") | {alone[0]: "b", "no-machine": None}

    def followers():
        return cluster.owners(NMNODES), cluster.owners(CNRS)

    shuffler = controller()
    eventually_equal(followers, (nm_nodes, cnrs))
    eventually_equal(lambda: shuffler.metric_by("shuffler_partition_nodes", "scheduler"), {"a": 3, "b": 3})

    cluster.set_owner(pairs[0], "b", NMNODES)
    cluster.set_owner(pairs[1], "nobody", CNRS)
    cluster.set_owner(pairs[2], None, NMNODES)
    eventually_equal(followers, (nm_nodes, cnrs))
    assert cluster.resource_versions() == versions

    cluster.delete_scheduler("a")
    eventually_equal(lambda: cluster.sizes(CNRS), {"b": 4, None: 1})
    assert (cluster.sizes(), cluster.sizes(NMNODES)) == ({"b": 3}, {"b": 6})


def test_a_new_node_inherits_the_owner_of_its_nm_node(cluster, controller):
    cluster.add_schedulers("a", "b")
    owners = {"one": "a", "two": "a", "three": "a", "four": "b"}
    for name, owner in owners.items():
        cluster.add_nm_node(name, owner=owner)
    versions = cluster.resource_versions(NMNODES)
    controller("--tolerance=5")

    for name in owners:
        cluster.add_node(name)
    eventually_equal(cluster.owners, owners)
    assert cluster.resource_versions(NMNODES) == versions


def test_it_needs_neither_the_optional_crds_nor_a_scheduler_spec(cluster, controller):
    cluster.remove_crd(NMNODES)
    cluster.remove_crd(CNRS)
    cluster.install_scheduler_spec({"type": "object"})
    assert cluster.add_scheduler("a", lease={"namespace": "default", "name": "a"})["spec"] == {}
    cluster.add_beating_scheduler("b")
    nodes = cluster.add_nodes(6)
    shuffler = controller()
    eventually_equal(cluster.sizes, {"a": 3, "b": 3})
    assert "WARNING" not in shuffler.logs()

    cluster.install_crd(NMNODES)
    cluster.add_nm_node(nodes[0])
    eventually(lambda: cluster.owners(NMNODES) == {nodes[0]: cluster.owners()[nodes[0]]})
