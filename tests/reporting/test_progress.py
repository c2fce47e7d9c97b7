"""Each change that moves nodes converges once, in whatever order the subscribers hear of it."""

from asyncio import sleep

import pytest

from tests.reporting.groups import metric
from tests.simulation.world import simulated


@pytest.mark.parametrize("order", range(3))
@simulated()
async def test_only_a_change_that_moves_nodes_is_timed(world, order):
    async def converged():
        await world.rest()
        await sleep(1)
        return metric(world, "convergence_seconds_count")

    world.order.seed(order)
    world.add_schedulers("a")
    world.add_nodes(4)
    world.start()
    assert await converged() == 1
    world.add_schedulers("b")
    assert await converged() == 2
    world.add_nodes(1)
    assert await converged() == 3
    world.add_schedulers("idle", spec={"weight": 0})
    assert await converged() == 3
    assert metric(world, "rebalances_total") == 2
