"""A simulated cluster in which `old` owns every node and `new` has just joined, and what became of them."""

from shuffler.api.handoff import Outcome
from tests.simulation.handoff_promises import check_handed_over, check_handoff_history
from tests.simulation.promises import check_history, seconds
from tests.simulation.schedulers import handoff_of, label_of
from tests.simulation.world import owner_of

ACKNOWLEDGE = "LabelledAcknowledge"
# For a long run with one replica, where renewing the leader Lease would be most of the work.
SLOW_ELECTION = {
    "leader_elect_retry_period": 20,
    "leader_elect_renew_deadline": 100,
    "leader_elect_lease_duration": 150,
}


async def join(world, old=ACKNOWLEDGE, new=ACKNOWLEDGE, *, nodes=2, source="bare"):
    """Returns the version at which `new` joined."""
    world.modes |= {"old": old, "new": new}
    world.add_schedulers("old", source=source)
    world.add_nodes(nodes)
    world.start()
    await world.rest()
    world.add_schedulers("new", source=source)
    return world.api.version


async def held_in(world, phase, **options):
    """Returns a node whose handoff waits in that phase for a scheduler that is mute."""
    world.schedulers.mute.add("new" if phase == "Offered" else "old")
    await join(world, **options)
    return await reaches(world, phase)


async def begin_drain(world, **options):
    since = await join(world, "Drain", "Drain", **options)
    await reaches(world, "Releasing")
    return since


async def reaches(world, phase, within=30):
    def found():
        return [name for name, handoff in world.handoffs().items() if handoff["phase"] == phase]

    await world.until(found, within=within, what=f"a node to be {phase}")
    return found()[0]


def steps(world, since, node=None):
    """The owner, label and phase that each write left."""
    written = (write.after for write in world.writes(since) if node in (None, write.name))
    return [(owner_of(body), label_of(body), handoff_of(body).get("phase")) for body in written]


def most_releasing(writes):
    releasing, peak = {}, 0
    for write in writes:
        releasing[write.name] = handoff_of(write.after).get("phase") == "Releasing"
        peak = max(peak, sum(releasing.values()))
    return peak


def duration(world, since, node=None):
    """From the first write to the last."""
    first, *_, last = (write for write in world.writes(since) if node in (None, write.name))
    return seconds(last) - seconds(first)


def logged(caplog, field):
    return {record.fields[field] for record in caplog.records if field in getattr(record, "fields", ())}


def results(world):
    """The leader's counts that are not zero."""
    sample = world.leader().shuffler.metrics.registry.get_sample_value
    counts = {result.value: sample("shuffler_handoffs_total", {"result": result}) for result in Outcome}
    return {result: count for result, count in counts.items() if count != 0}


async def ends_with(world, **sizes):
    await world.rest()
    assert world.sizes() == sizes
    check_history(world)
    check_handoff_history(world)
    check_handed_over(world)
