"""What becomes of a node that a pod is seen to hold, and of the others, on virtual time."""

from asyncio import sleep

import pytest

from shuffler.api import keys
from shuffler.kube.claims import RESOURCE_CLAIMS, SELECTED_NODE, VOLUME_CLAIMS
from shuffler.units import NodeCount
from tests.partitions.handoff.stage import (
    ACKNOWLEDGE,
    SLOW_ELECTION,
    begin_drain,
    duration,
    ends_with,
    join,
    most_releasing,
    reaches,
    results,
    steps,
)
from tests.simulation.schedulers import PODS
from tests.simulation.world import NODES, simulated

IN_TEAM = {"metadata": {"namespace": "team"}}


def nominate(world, node, **options):
    world.schedulers.add_pod("old", {"status": {"nominatedNodeName": node}}, **options)


def provision(world, node, **options):
    claim = {"metadata": {"name": node, "annotations": {SELECTED_NODE: node}}}
    world.api.create(VOLUME_CLAIMS.within("team").path(), claim)
    volumes = [{"persistentVolumeClaim": {"claimName": node}}]
    world.schedulers.add_pod("old", {**IN_TEAM, "spec": {"volumes": volumes}}, **options)


@pytest.mark.parametrize("new", ["Drain", ACKNOWLEDGE])
@pytest.mark.parametrize("hold", [nominate, provision])
@simulated()
async def test_for_fairness_other_nodes_move_and_a_held_one_is_never_written(world, hold, new):
    since = await join(world, "Drain", new, nodes=12)
    held = sorted(world.owners())[:6]
    for node in held:
        hold(world, node)
    await ends_with(world, old=6, new=6)
    assert {write.name for write in world.writes(since)} == world.owners().keys() - held
    assert results(world).keys() == {"held", "committed"}


@pytest.mark.parametrize("ending", ["bound", "deleted"])
@simulated(**SLOW_ELECTION)
async def test_a_node_that_must_leave_is_tried_with_backoff_and_leaves_after_its_pod(world, ending):
    since = await join(world, "Drain", "Drain", nodes=8)
    world.set_spec("old", weight=0)
    provision(world, "node-0")
    await world.until(lambda: world.sizes() == {"old": 1, "new": 7}, within=45)
    await sleep(600)
    assert steps(world, since, "node-0") == []
    assert 5 < results(world)["held"] < 20
    if ending == "bound":
        world.api.patch(PODS, "pod-0", {"spec": {"nodeName": "node-0"}})
    else:
        world.api.delete(PODS, "pod-0")
    await world.until(lambda: world.sizes() == {"new": 8}, within=125)


@simulated(max_unavailable=NodeCount.parse("100%"))
async def test_a_hold_that_shows_during_the_drain_gets_the_label_back_and_the_rest_go_on(world):
    since = await begin_drain(world, nodes=10)
    held, *rest = world.handoffs()
    nominate(world, held)
    await ends_with(world, old=5, new=5)
    assert steps(world, since, held) == [("old", None, "Releasing"), ("old", "old", None)]
    assert duration(world, since, held) < 1.6
    assert len(rest) == 4
    assert max(duration(world, since, node) for node in rest) < 6.5
    assert results(world) == {"held": 1, "committed": 5}


@simulated()
async def test_holds_in_a_row_do_not_put_the_scheduler_into_backoff(world):
    await join(world, "Drain", "Drain", nodes=10)
    world.set_spec("old", weight=0)
    await reaches(world, "Releasing")
    held = set()
    while len(held) < 9:
        await world.until(lambda: world.handoffs().keys() - held, within=3, what="the next drain")
        (node,) = world.handoffs()
        held.add(node)
        nominate(world, node)
    await world.until(lambda: "new" in world.sizes(), within=10)
    assert results(world).keys() == {"held", "committed"}


@simulated()
async def test_an_offer_is_withdrawn_if_the_node_is_held_by_the_time_it_is_accepted(world):
    world.schedulers.delays["new"] = 5
    await join(world, "Drain", ACKNOWLEDGE)
    node = await reaches(world, "Offered")
    nominate(world, node)
    await ends_with(world, old=1, new=1)
    assert world.owners()[node] == "old"


@simulated()
async def test_the_next_leader_gives_the_label_back_too(world):
    since = await begin_drain(world)
    (node,) = world.handoffs()
    world.leader().kill()
    provision(world, node)
    world.start()
    await ends_with(world, old=1, new=1)
    assert steps(world, since, node) == [("old", None, "Releasing"), ("old", "old", None)]


@simulated(max_moves_per_second=0.1)
async def test_a_slow_rate_limit_neither_stops_the_moves_nor_lets_an_old_read_decide(world):
    since = await join(world, "Drain", "Drain", nodes=6)
    world.set_spec("old", weight=0)
    await world.until(lambda: world.api.requests[PODS])
    for node in world.owners():
        nominate(world, node, bound_after=100)
    await sleep(99)
    assert steps(world, since) == []
    await world.until(lambda: world.sizes() == {"new": 6})


@simulated(**SLOW_ELECTION)
async def test_claims_that_cannot_be_read_hold_up_a_drain_until_their_pod_is_bound(world):
    world.set_faults(busy=1, busy_statuses=(403,), only="claims")
    await join(world, "Drain", "Drain")
    provision(world, "elsewhere", bound_after=2000)
    await sleep(1990)
    assert (world.sizes(), results(world).keys()) == ({"old": 2}, {"timeout"})
    await world.until(lambda: "new" in world.sizes(), within=650)


@pytest.mark.parametrize("served", RESOURCE_CLAIMS, ids=lambda resource: resource.api_version)
@simulated()
async def test_resource_claims_are_read_in_whichever_version_is_served(world, served):
    world.api.absent |= {each.within("team").path() for each in RESOURCE_CLAIMS if each is not served}
    await join(world, "Drain", "Drain", nodes=1)
    world.set_spec("old", weight=0)
    world.schedulers.add_pod("old", {**IN_TEAM, "spec": {"resourceClaims": [{"resourceClaimName": "gpu"}]}})
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-0"]}]}
    status = {
        "allocation": {"nodeSelector": {"nodeSelectorTerms": [term]}},
        "reservedFor": [{"uid": world.api.get(PODS, "pod-0")["metadata"]["uid"]}],
    }
    world.api.create(served.within("team").path(), {"metadata": {"name": "gpu"}, "status": status})
    await sleep(60)
    assert results(world).keys() == {"held"}


@simulated()
async def test_the_claims_of_many_namespaces_are_read_in_one_list(world):
    await join(world, "Drain", "Drain", nodes=1)
    world.set_spec("old", weight=0)
    for number in range(50):
        spec = {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
        world.schedulers.add_pod("old", {"metadata": {"namespace": f"team-{number}"}, "spec": spec})
    metadata = {"name": "data", "namespace": "team-7", "annotations": {SELECTED_NODE: "node-0"}}
    world.api.create(VOLUME_CLAIMS.path(), {"metadata": metadata})
    await sleep(10)
    assert results(world).keys() == {"held"}
    assert [collection for collection in world.api.requests if "claims" in collection] == [
        VOLUME_CLAIMS.path()
    ]


@simulated()
async def test_a_held_node_does_not_let_a_later_drain_take_more_than_its_share_out_of_use(world):
    world.modes |= {"old": "Drain", "new": "Drain"}
    await world.start_with(200, ["old"])
    provision(world, "node-0")
    world.annotate(NODES, "node-0", keys.PIN, "new")
    world.add_schedulers("new")
    await world.until(lambda: world.sizes().get("new", 0) >= 99)
    await sleep(120)
    since = world.api.version
    world.set_spec("old", weight=0)
    await world.until(lambda: world.sizes()["old"] == 1)
    assert most_releasing(world.writes(since)) == 10
