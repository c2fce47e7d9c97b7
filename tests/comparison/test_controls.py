"""The comparison catches real schedulers that do not act as one."""

from collections import Counter

import pytest

from comparison import arms, bodies
from comparison.bodies import HOST, node_name, pod, pods, template
from comparison.cases import CASES
from comparison.mixes import placed_by_one
from comparison.turn import take_turn
from testbed.judging import judge

PARTITION = 10  # Nodes.


@pytest.fixture(scope="module")
def strict(stage):
    """It sees only its partition, and no binder guards it."""
    names = [node_name(number) for number in range(PARTITION)]
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": names}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    base = {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]}]}
    with arms.one(stage.one.plane, base, name="strict") as arm:
        yield arm


async def test_a_strict_partition_is_caught_evicting_beside_empty_nodes(stage, strict):
    outcome = await stage.run(CASES["empty-nodes"], strict)

    assert outcome.evicted == {"filler": 32}
    assert sum("had room" in fault for fault in outcome.faults) == 8


async def test_a_strict_partition_is_caught_leaving_a_pod_that_one_binds(stage, strict):
    async with take_turn(strict, bodies.nodes(PARTITION + 1), beside=stage.one) as turn:
        await turn.create_all(
            [*pods(PARTITION + 1, template("whole", 31)), pod("huge", template("huge", 99))]
        )
        await turn.settle()

        assert [name.partition("-")[0] for name in await placed_by_one(turn)] == ["whole"]


async def test_schedulers_that_race_are_caught_overcommitting(stage, strict):
    """Both wake at the same event: that of a new node."""
    async with take_turn(strict, bodies.nodes(1), beside=stage.one) as turn:
        half, names = template("half", 15), ("strict", "one")
        await turn.create_all(pod(f"half-{n}", half, schedulerName=names[n % 2]) for n in range(40))
        for number in range(1, PARTITION):
            await turn.settle()
            if judge.overcommitted(turn.record):
                break
            await turn.add_nodes([bodies.node(number)])

    crowded = {node for node, count in Counter(life.node for life in turn.record.bound).items() if count > 2}
    assert judge.overcommitted(turn.record) == crowded != set()
