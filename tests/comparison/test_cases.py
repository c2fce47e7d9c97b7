"""A group binds and evicts the same pods as one scheduler. `python -m comparison` also compares the times."""

import pytest

from comparison.cases import CASES
from comparison.outcome import differences

# Under one scheduler: how many pods end up bound, are left, and are evicted.
EXPECTED = {
    "empty-nodes": (48, 0, 0),
    "job-and-spread": (60, 0, 0),
    "scale-up": (30, 0, 0),
    "local-volumes": (6, 0, 0),
    "volume-and-backlog": (4, 4, 0),
    "host-ports": (8, 16, 0),
    "extender-resource": (4, 0, 0),
    "own-scheduler": (96, 34, 0),
    "exclusive-claim": (4, 4, 0),
    "one-node": (20, 0, 0),
    "host-spread": (30, 0, 0),
    "drain-in-pause": (12, 0, 4),
    "preemptors": (48, 64, 64),
    "spread-preemptors": (24, 24, 24),
}


@pytest.mark.parametrize("name", CASES)
async def test_a_group_acts_as_one_scheduler(stage, name):
    one, group = await stage.run(CASES[name], stage.one), await stage.run(CASES[name], stage.group)

    assert differences(one, group) == [], "\n".join(group.history)
    assert (one.bound.total(), one.pending.total(), one.evicted.total()) == EXPECTED[name]
