"""Moves within a group and out of one, on virtual time."""

from asyncio import sleep

import pytest

from shuffler.api import keys
from shuffler.units import NodeCount
from tests.partitions.handoff.stage import duration, ends_with, reaches, results
from tests.simulation.schedulers import PODS, SPECS, UNSCHEDULABLE, group_of, handoff_of, label_of
from tests.simulation.world import NODES, owner_of, simulated

NODE = "node-0"
NOMINATED = {"status": UNSCHEDULABLE["status"] | {"nominatedNodeName": NODE}}


async def start(world, source="bare", **modes):
    """The group `g` of `a` and `b`, beside `out`. Each owns a node, and `a` owns `NODE`."""
    world.modes = dict.fromkeys(["a", "b", "out"], "Drain") | modes
    world.groups |= {"a": "g", "b": "g"}
    await world.start_with(3, ["a", "b", "out"], source)


def pin(world, owner):
    """Returns the version before the controller's first write."""
    world.api.patch(NODES, NODE, {"metadata": {"annotations": {keys.PIN: owner}}})
    return world.api.version


async def arrives(world, owner):
    await world.until(lambda: world.owners()[NODE] == owner)


def steps(world, since):
    """The owner, the two labels and the phase that each write left on `NODE`."""
    written = (write.after for write in world.writes(since) if write.name == NODE)
    return [
        (owner_of(each), label_of(each), group_of(each), handoff_of(each).get("phase")) for each in written
    ]


@pytest.mark.parametrize("mode", list(SPECS))
@simulated()
async def test_while_a_binder_leads_a_move_within_a_group_is_one_write_whatever_holds_the_node(world, mode):
    world.binder.lead()
    world.schedulers.mute |= {"a", "b"}
    await start(world, a=mode, b=mode)
    world.schedulers.add_pod("a", NOMINATED)
    since = pin(world, "b")
    await arrives(world, "b")
    assert steps(world, since) == [("b", "b" if "labelNodes" in SPECS[mode] else None, "g", None)]


@simulated()
async def test_with_no_binder_the_two_members_hand_the_node_over_and_the_group_keeps_it(world):
    await start(world)
    world.schedulers.add_pod("a", bound_after=10)
    world.schedulers.add_pod("b")
    since = pin(world, "b")
    await arrives(world, "b")
    assert steps(world, since) == [("a", None, "g", "Releasing"), ("b", "b", "g", None)]
    assert 10 <= duration(world, since, NODE) < 14


@simulated()
async def test_a_handoff_within_a_group_ends_once_a_binder_leads(world):
    await start(world)
    world.schedulers.add_pod("a")
    pin(world, "b")
    await reaches(world, "Releasing")
    world.binder.lead()
    await sleep(1)
    assert world.owners()[NODE] == "b"


@pytest.mark.parametrize("other_group", [None, "h"])
@pytest.mark.parametrize("name", ["a", "b", "adopted-63"])
@pytest.mark.parametrize("owner", ["Drain", "Labelled", "LabelledAcknowledge"])
@simulated()
async def test_a_move_out_waits_for_the_binds_of_every_member(world, owner, name, other_group):
    world.binder.lead()
    world.groups["out"] = other_group
    await start(world, a=owner)
    world.set_spec("b", adopts=[f"adopted-{number}" for number in range(64)])
    await world.rest()
    world.schedulers.add_pod(name, bound_after=10)
    world.schedulers.add_pod("out")
    since = pin(world, "out")
    await arrives(world, "out")
    assert steps(world, since) == [("a", None, None, "Releasing"), ("out", "out", other_group, None)]
    waited_for = name != "a" or owner == "Drain"  # Another scheduler's unmarked pod may never be tried.
    assert (duration(world, since, NODE) >= 10) == waited_for


@simulated(max_unavailable=NodeCount.parse("100%"))
async def test_one_read_serves_all_members_and_all_their_names(world):
    members = [f"m-{number}" for number in range(8)]
    world.modes, world.groups = dict.fromkeys(members, "Drain"), dict.fromkeys(members, "g")
    await world.start_with(72, members)
    before = len(world.api.requests[PODS])
    world.add_schedulers("out")
    await ends_with(world, **dict.fromkeys([*members, "out"], 8))
    assert len(world.api.requests[PODS]) - before <= 5


@pytest.mark.parametrize("mode", ["Drain", "LabelledAcknowledge"])
@simulated()
async def test_a_node_that_another_members_pod_holds_stays_in_the_group(world, mode):
    await start(world, b=mode)
    world.schedulers.add_pod("b", NOMINATED, bound_after=60)
    since = pin(world, "out")
    await sleep(59)
    assert steps(world, since) == []
    assert "held" in results(world)
    await arrives(world, "out")


@simulated()
async def test_an_owner_that_acknowledges_must_release_a_node_that_is_drained(world):
    await start(world, a="LabelledAcknowledge")
    world.schedulers.mute.add("a")
    since = pin(world, "out")
    await sleep(32)
    assert steps(world, since)[:2] == [("a", None, None, "Releasing"), ("a", "a", "g", None)]


@simulated()
async def test_a_group_of_immediate_members_is_not_waited_for(world):
    await start(world, a="Labelled", b="Immediate")
    since = pin(world, "out")
    await arrives(world, "out")
    assert steps(world, since) == [("out", "out", None, None)]


@pytest.mark.parametrize("fate", ["dies", "is deleted"])
@simulated()
async def test_the_node_of_a_member_that_has_gone_is_drained_of_the_others_pods(world, fate):
    await start(world, "status")
    world.set_spec("b", nodeSelector={"matchLabels": {"zone": "a"}})
    world.api.patch(NODES, NODE, {"metadata": {"labels": {"zone": "z"}}})
    await world.rest()
    world.schedulers.add_pod("a")
    since = world.api.version
    world.silent.add("a") if fate == "dies" else world.delete_scheduler("a")
    await reaches(world, "Releasing", within=200)
    world.schedulers.add_pod("b", bound_after=10)
    await arrives(world, "out")
    assert steps(world, since)[-2:] == [("a", None, None, "Releasing"), ("out", "out", None, None)]
    assert 10 <= duration(world, since, NODE) < 14


@simulated()
async def test_with_no_live_member_a_node_leaves_at_once(world):
    await start(world)
    since = world.api.version
    world.delete_scheduler("a")
    world.delete_scheduler("b")
    await ends_with(world, out=3)
    assert steps(world, since) == [("out", "out", None, None)]


@simulated()
async def test_a_deleted_members_node_keeps_the_label_until_it_moves_or_the_group_is_gone(world):
    await start(world)
    world.pause("moves")
    await world.rest()
    since = world.api.version
    world.delete_scheduler("a")
    await sleep(30)
    assert steps(world, since) == [("a", None, "g", None)]
    world.delete_scheduler("b")
    await sleep(30)
    assert steps(world, since)[1:] == [("a", None, None, None)]


@simulated()
async def test_a_whole_group_that_is_deleted_and_made_again_loses_no_node_meanwhile(world):
    world.modes, world.groups = dict.fromkeys("ab", "Drain"), dict.fromkeys("ab", "g")
    await world.start_with(4, ["a", "b"], "lease")
    since = world.api.version
    for name in "ab":
        world.delete_scheduler(name)
    await sleep(30)
    for name in "ab":
        world.add_schedulers(name, source="lease")
        await sleep(30)
    assert world.writes(since) == []


@pytest.mark.parametrize(
    ("edit", "label"), [({"group": "no name"}, "g"), ({"weight": -1}, "g"), ({"group": None}, None)]
)
@simulated()
async def test_an_invalid_spec_costs_the_group_no_node_but_leaving_it_does(world, edit, label):
    await start(world)
    world.set_spec("a", **edit)
    await sleep(30)
    assert (world.owners()[NODE], group_of(world.api.get(NODES, NODE))) == ("a", label)


@simulated()
async def test_a_handoff_begins_again_if_its_target_leaves_the_group(world):
    await start(world)
    world.schedulers.add_pod("a", bound_after=10)
    since = pin(world, "b")
    await reaches(world, "Releasing")
    world.set_spec("b", group="h")
    await arrives(world, "b")
    assert steps(world, since) == [
        ("a", None, "g", "Releasing"),
        ("a", "a", "g", None),
        ("a", None, None, "Releasing"),
        ("b", "b", "h", None),
    ]


@simulated()
async def test_an_owner_that_leaves_the_group_during_the_drain_is_still_waited_for(world):
    await start(world)
    world.schedulers.add_pod("a", bound_after=20)
    since = pin(world, "out")
    await reaches(world, "Releasing")
    world.set_spec("a", group=None)
    await arrives(world, "out")
    assert duration(world, since, NODE) >= 20


@simulated()
async def test_a_new_leader_knows_from_the_handoff_which_group_to_drain(world):
    await start(world)
    world.schedulers.add_pod("b", bound_after=25)
    since = pin(world, "out")
    await reaches(world, "Releasing")
    world.leader().stop()
    world.start()
    await arrives(world, "out")
    assert steps(world, since) == [("a", None, None, "Releasing"), ("out", "out", None, None)]
    assert duration(world, since, NODE) >= 25


@simulated()
async def test_a_drain_that_is_given_up_gives_the_node_back_to_the_group_of_its_deleted_owner(world):
    await start(world)
    world.schedulers.add_pod("b")
    since = pin(world, "out")
    await reaches(world, "Releasing")
    world.delete_scheduler("a")
    await sleep(60)
    assert steps(world, since)[:2] == [("a", None, None, "Releasing"), ("a", None, "g", None)]


@pytest.mark.parametrize("mode", ["moves", "all"])
@simulated()
async def test_a_pause_gives_a_node_that_is_leaving_back_to_its_group(world, mode):
    await start(world)
    world.schedulers.add_pod("b", bound_after=20)
    since = pin(world, "out")
    await reaches(world, "Releasing")
    world.pause(mode)
    await sleep(60)
    assert steps(world, since) == [("a", None, None, "Releasing"), ("a", "a", "g", None)]


@pytest.mark.parametrize(("target", "owner"), [("b", "b"), ("out", "a")])
@simulated()
async def test_while_pods_cannot_be_read_a_node_moves_only_within_its_group(world, target, owner):
    world.binder.lead()
    world.api.forbidden.add(PODS)
    await start(world)
    pin(world, target)
    await sleep(120)
    assert (world.owners()[NODE], group_of(world.api.get(NODES, NODE))) == (owner, "g")
