"""A cluster pays for a watch on pods only while it has a group."""

from tests.simulation.schedulers import PODS
from tests.simulation.world import simulated


@simulated()
async def test_only_the_leader_watches_pods_and_only_while_there_is_a_group(world):
    await world.start_with(2, ["a"])
    world.start()
    for group, watches in [(None, 0), ("g", 1), (None, 0)]:
        world.set_spec("a", group=group)
        await world.rest()
        assert sum(watch.collection == PODS for watch in world.api.watches) == watches
