"""NodePartitions are written promptly, and never in a loop."""

from asyncio import sleep

import pytest

from shuffler.runtime.timing import now
from tests.simulation.api import Refusal, merge
from tests.simulation.ordeal import repeating
from tests.simulation.world import PARTITIONS, simulated


@simulated()
async def test_one_more_among_200_schedulers_gets_its_node_partition_at_once(world):
    await world.start_with(400, [f"s-{number:03}" for number in range(200)])
    await sleep(30)
    for name in ("t-1", "t-2"):  # The second comes while the first's news is being published.
        world.add_schedulers(name)
        applied = now()
        await world.until(lambda name=name: name in world.api.objects[PARTITIONS])
        assert now() - applied <= 2
        await sleep(2)
    await world.until(lambda: all(world.balanced(n)["status"] == "True" for n in world.sources), within=20)


@simulated()
async def test_a_node_partition_that_cannot_be_written_delays_no_other(world):
    def admit(before, after):
        if after["metadata"]["name"] == "a":
            raise Refusal(403, "denied")
        return after

    await world.start_with(2, "ab")
    world.api.admission = admit
    with repeating(5, lambda _: world.add_nodes(2)):
        await sleep(302)
        assert world.api.get(PARTITIONS, "b")["status"]["nodes"] == world.sizes()["b"]
    assert len([r for r in world.api.requests[PARTITIONS] if r.path.endswith("/a/status")]) < 20


@pytest.mark.parametrize("fault", ["pruned", "silent"])
@simulated()
async def test_a_write_that_does_not_show_is_not_repeated_in_a_loop(world, fault):
    await world.start_with(4, "abcd")
    if fault == "pruned":
        world.api.admission = lambda _, after: merge(after, {"status": {"lastCause": None}})
    else:
        world.set_faults(silent_watch=1, only=PARTITIONS)
    before = len(world.api.requests[PARTITIONS])
    world.delete_scheduler("d")
    await sleep(60)
    assert 0 < len(world.api.requests[PARTITIONS]) - before < 40
