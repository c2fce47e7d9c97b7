"""Faults that the simulation has found in loans, each brought about step by step."""

import pytest

from tests.simulation.loans.stage import grouped
from tests.simulation.loans.test_obstacles import AllBut


@pytest.mark.parametrize("allowed", ["b-0", "b-9"])
@grouped()
async def test_every_node_is_tried_before_one_whose_loan_has_been_denied(group, allowed):
    group.world.registry.plugins["AllBut"] = lambda: AllBut("permit", allowed)
    await group.start_full(a=1, b=16)
    assert await group.bound(group.add_pods("a"), within=120) == [allowed]
