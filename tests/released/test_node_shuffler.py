"""Each public method and property of NodeShuffler does what it did when it was released."""

import asyncio

import pytest

from maintainer import SchedulerState
from shuffler import Node, NodeShuffler, Settings, keys
from shuffler.kube.client import Client
from shuffler.plugins import SchedulerSpec
from shuffler.units import NodeCount
from tests.released.snapshots import STORED
from tests.simulation.world import CNRS, LEADER_LEASES, NM_NODES, NODES, owner_of, simulated


async def fair_cluster(world):
    """Returns the leader. `a` has the even ones of ten nodes, and `b` the odd ones."""
    world.add_schedulers("a", "b")
    world.add_nodes(10, owners="ab")
    shuffler = world.start().shuffler
    await world.rest()
    return shuffler


def client_of(world):
    """The connection of a replica that never runs."""
    replica = world.start()
    replica.stop()
    return Client(replica.link)


def silence(world, collection):
    """From now on the controller hears of that kind only what the test tells it."""
    for watch in [watch for watch in world.api.watches if watch.collection == collection]:
        del world.api.watches[watch]


def read(world, collection, name):
    """Its `kind` is left at the default: the method that it is passed to says which kind it is."""
    metadata = world.api.get(collection, name)["metadata"]
    return Node(
        name, metadata["uid"], metadata["resourceVersion"], metadata["labels"], metadata["annotations"]
    )


def counted(shuffler):
    return {partition.name: partition.nodes for partition in shuffler.summary().partitions}


@simulated()
async def test_run_places_nodes_until_it_is_cancelled_and_then_releases_the_lease(world):
    world.add_schedulers("a", "b")
    world.add_nodes(10)
    task = asyncio.create_task(NodeShuffler(client_of(world)).run())
    await world.until(lambda: world.sizes() == {"a": 5, "b": 5})
    assert world.api.get(LEADER_LEASES, "node-shuffler")["spec"]["holderIdentity"]
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not world.api.get(LEADER_LEASES, "node-shuffler")["spec"].get("holderIdentity")


@simulated()
async def test_problem_is_none_only_while_the_cache_is_current(world):
    shuffler = world.start().shuffler
    assert isinstance(shuffler.problem, str)
    await world.until(lambda: shuffler.problem is None)
    world.set_reachable(False)
    await world.until(lambda: isinstance(shuffler.problem, str))
    world.set_reachable(True)
    await world.until(lambda: shuffler.problem is None)


@simulated()
async def test_leading_passes_to_the_standby_when_the_leader_stops(world):
    first, second = await fair_cluster(world), world.start().shuffler
    await world.rest()
    assert (first.leading, second.leading) == (True, False)
    world.leader().stop()
    await world.rest()
    assert (first.leading, second.leading) == (False, True)


@simulated()
async def test_policy_is_the_file_with_the_settings_on_top(world):
    def policy(**settings):
        return NodeShuffler(client_of(world), Settings(config=str(STORED / "policy.yaml"), **settings)).policy

    assert policy().schedulers == {"batch": SchedulerSpec(weight=2)}
    assert policy().tolerance == NodeCount.parse("2%")
    assert policy(tolerance=NodeCount.parse("7")).tolerance == NodeCount.parse("7")


@simulated()
async def test_summary_gives_the_partitions_on_the_leader_and_none_on_a_standby(world):
    leader, standby = await fair_cluster(world), world.start().shuffler
    world.pause("moves")
    await world.rest()
    world.set_spec("a", weight=4)
    await world.until(lambda: standby.problem is None and leader.summary().imbalance)
    summary = leader.summary()
    assert [(p.name, p.state, p.nodes, p.target, p.registered) for p in summary.partitions] == [
        ("a", SchedulerState.ACTIVE, 5, 8, True),
        ("b", SchedulerState.ACTIVE, 5, 2, True),
    ]
    assert (summary.unowned, summary.imbalance, summary.balanced, summary.paused) == (0, 3, False, True)
    assert standby.summary() is None


EVENTS = {
    NODES: ("add_node", "update_node", "delete_node"),
    NM_NODES: ("add_nm_node", "update_nm_node", "delete_nm_node"),
}
each_kind = pytest.mark.parametrize("collection", EVENTS, ids=["node", "nm_node"])


@each_kind
@simulated()
async def test_add_gives_an_owner_update_replaces_a_lost_one_and_delete_forgets_the_node(world, collection):
    shuffler = await fair_cluster(world)
    add, update, delete = (getattr(shuffler, name) for name in EVENTS[collection])
    silence(world, collection)

    world.add(collection, "new")
    await world.rest()
    assert world.owners()["new"] is None
    add(read(world, collection, "new"))
    await world.until(lambda: world.owners()["new"], within=5)
    await world.rest()
    assert sum(counted(shuffler).values()) == 11

    old = read(world, collection, "new")
    world.annotate(collection, "new", keys.OWNER, None)
    await world.rest()
    assert world.owners()["new"] is None
    update(old, read(world, collection, "new"))
    await world.until(lambda: world.owners()["new"], within=5)

    last = read(world, collection, "new")
    world.api.delete(collection, "new")
    await world.rest()
    assert sum(counted(shuffler).values()) == 11
    delete(last)
    assert counted(shuffler) == {"a": 5, "b": 5}


@each_kind
@simulated()
async def test_a_subclass_hears_the_events_of_the_watch(world, collection):
    heard = []

    def override(name):
        def method(self, *nodes):
            heard.append((name, *((node.name, node.owner) for node in nodes)))
            getattr(NodeShuffler, name)(self, *nodes)

        return method

    listener = type("Listener", (NodeShuffler,), {n: override(n) for names in EVENTS.values() for n in names})
    add, update, delete = EVENTS[collection]
    world.add_schedulers("a")
    world.add(collection, "listed", "a")
    task = asyncio.create_task(listener(client_of(world)).run())
    await world.until(lambda: (add, ("listed", "a")) in heard)
    world.add(collection, "new")
    await world.until(lambda: (update, ("new", None), ("new", "a")) in heard)
    world.api.delete(collection, "new")
    await world.until(lambda: (delete, ("new", "a")) in heard)
    task.cancel()
    assert (add, ("new", None)) in heard
    assert {name for name, *_ in heard} == {add, update, delete}


@simulated(settle=60)
async def test_rebalance_scheduler_nodes_plans_at_once_but_only_on_the_leader(world):
    leader, standby = await fair_cluster(world), world.start().shuffler
    await world.rest()
    for name in ("node-1", "node-3", "node-5", "node-7"):
        world.api.delete(NODES, name)
    await world.until(lambda: counted(leader) == {"a": 5, "b": 1})
    await standby.rebalance_scheduler_nodes()
    await asyncio.sleep(10)
    assert world.sizes() == {"a": 5, "b": 1}
    await leader.rebalance_scheduler_nodes()
    await world.until(lambda: world.sizes() == {"a": 3, "b": 3}, within=5)


@simulated()
async def test_sync_up_node_and_cnr_repairs_a_cnr_that_nothing_else_would(world):
    """The controller's first repair is undone by admission, and its retry is taken off the queue."""
    shuffler = await fair_cluster(world)
    world.api.admission = lambda before, after: before
    world.add(CNRS, "node-0", "b")
    await world.until(lambda: len(shuffler.queue))
    shuffler.queue.discard("node-0")
    world.api.admission = None
    await asyncio.sleep(60)
    assert owner_of(world.api.get(CNRS, "node-0")) == "b"
    await shuffler.sync_up_node_and_cnr()
    await world.until(lambda: owner_of(world.api.get(CNRS, "node-0")) == "a", within=5)
