"""A few of the seeded mixes. `make soak` runs many."""

import pytest

from comparison import mixes


@pytest.mark.parametrize("seed", [0, 2, 4], ids=["half full", "nearly full", "overfull"])
async def test_a_group_breaks_no_rule_leaves_no_pod_and_evicts_only_for_need(stage, seed):
    outcome = await mixes.run(stage, seed, stage.group)

    assert outcome.faults == [], "\n".join([*outcome.history, mixes.replay_command(seed)])
    assert outcome.bound


def test_a_seed_fixes_the_input():
    assert mixes.mix(7) == mixes.mix(7) != mixes.mix(8)
