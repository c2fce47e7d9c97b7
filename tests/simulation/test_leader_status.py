"""What the leader says on its Lease and in LAST CAUSE is current, is written seldom, and costs it nothing."""

import json
from asyncio import sleep

import pytest

from shuffler.api import keys
from shuffler.kube.election import LEASE_NAME
from shuffler.settings import Settings
from shuffler.units import NodeCount
from tests.simulation.api import Refusal, merge
from tests.simulation.world import LEADER_LEASES, NODES, PARTITIONS, World, simulated
from tests.support.commands import write_policy


def annotations(world):
    return world.api.objects[LEADER_LEASES].get(LEASE_NAME, {}).get("metadata", {}).get("annotations", {})


def published(world):
    return json.loads(annotations(world).get(keys.LEADER_STATUS, "{}"))


def attempts(world):
    return sum(keys.LEADER_STATUS.encode() in (r.body or b"") for r in world.api.requests[LEADER_LEASES])


def last_cause(world, name):
    return world.api.get(PARTITIONS, name)["status"]["lastCause"]


@simulated()
async def test_it_is_written_once_and_again_only_by_the_next_leader_or_for_a_new_lease(world):
    await world.start_with(4, "ab")
    first, standby = world.leader(), world.start()
    world.add_nodes(4)
    await sleep(300)
    assert (attempts(world), published(world)["holder"]) == (1, first.shuffler.election.identity)

    first.kill()
    await world.until(lambda: published(world)["holder"] == standby.shuffler.election.identity, within=30)
    for _ in range(10):
        world.api.delete(LEADER_LEASES, LEASE_NAME)
        await world.until(lambda: published(world), within=5)
        await sleep(5)


@pytest.mark.parametrize("fault", ["refused", "undone"])
@simulated()
async def test_if_admission_objects_to_it_the_leader_leads_on_and_backs_off(world, fault):
    def admit(_, after):
        if fault == "refused" and keys.LEADER_STATUS in after["metadata"].get("annotations", {}):
            raise Refusal(403, "denied")
        return merge(after, {"metadata": {"annotations": {keys.LEADER_STATUS: None}}})

    world.api.admission = admit
    await world.start_with(4, "ab")
    await sleep(600)
    assert world.leader().shuffler.election.term == 1
    assert 5 < attempts(world) < 25


@pytest.mark.parametrize("elected", [True, False])
def test_a_pause_note_lasts_as_long_as_its_pause(elected):
    async def script(world):
        await world.start_with(4, "ab")
        note = {keys.PAUSED: "moves", keys.PAUSE_NOTE: '{"by":"someone"}'}
        world.api.patch(LEADER_LEASES, LEASE_NAME, {"metadata": {"annotations": note}})
        world.api.delete(LEADER_LEASES, LEASE_NAME)
        await world.until(lambda: published(world), within=10)
        assert note.items() <= annotations(world).items()
        world.pause(None)  # As with kubectl, which leaves the note.
        await world.until(lambda: annotations(world).keys() == {keys.LEADER_STATUS}, within=10)

    World(Settings(leader_elect=elected)).run(script)


def test_a_policy_too_large_for_the_lease_is_published_in_part(tmp_path):
    entries = {f"scheduler-{n}-{'x' * 200}": {"weight": 2} for n in range(400)}
    policy = write_policy(tmp_path / "policy.yaml", tolerance=7, schedulers=entries)

    async def script(world):
        await world.start_with(4, "ab")
        assert published(world)["policy"] == {"tolerance": "7", "schedulers": None}

    World(Settings(config=str(policy))).run(script)


def test_the_last_cause_is_that_of_the_last_move_and_tells_the_policy_from_the_spec(tmp_path):
    policy = write_policy(tmp_path / "policy.yaml")

    async def script(world):
        [pinned, *_] = await world.start_with(12, "ab")

        async def expect(cause):
            await world.until(lambda: last_cause(world, "a") == cause, within=30, what=cause)
            await world.rest()

        write_policy(policy, schedulers={"a": {"weight": 2}})
        await expect("the policy for a changed")
        world.set_spec("a", weight=5)
        await expect("a changed its spec")
        world.add_nodes(6)
        await expect("no owner was set")
        then = world.api.get(PARTITIONS, "a")["status"]["lastMoveTime"]

        # A leader that comes back does not put its old news over that of the one in between.
        first, second = world.leader(), world.start()
        first.link.connect(False)
        await world.until(lambda: world.leader() is second)
        world.annotate(NODES, pinned, keys.PIN, "b")
        await expect("a pin, selector or plugin rules out a")
        first.link.connect(True)
        second.stop()
        await world.until(lambda: world.leader() is first)
        await sleep(30)
        assert last_cause(world, "a") == "a pin, selector or plugin rules out a"
        assert world.api.get(PARTITIONS, "a")["status"]["lastMoveTime"] > then

    World(Settings(config=str(policy), tolerance=NodeCount.parse("5"))).run(script)
