"""A group binds and evicts the same pods as one scheduler. `python -m comparison` also compares the times.

These are one module, so that in any order they share one start of the stage's eight programs.
"""

from collections import Counter
from contextlib import closing

import pytest

from comparison import arms, bodies, mixes
from comparison.bodies import HOST, node_name, pod, pods, template
from comparison.cases import CASES
from comparison.mixes import placed_by_one
from comparison.outcome import differences
from comparison.stage import open_stage
from comparison.turn import take_turn
from shuffler.admission.evictions import SINCE_MINOR
from testbed.judging import judge
from tests.support.cluster import Cluster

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
    "new-node": (10, 2, 0),
    "host-spread": (30, 0, 0),
    "drain-in-pause": (12, 0, 4),
    "preemptors": (48, 64, 64),
    "spread-preemptors": (24, 24, 24),
}
PARTITION = 10  # Nodes.


@pytest.fixture(scope="module")
def stage(control_plane):
    """Not through `cluster`, which would delete its Schedulers and Leases before each test."""
    with closing(Cluster(control_plane)) as cluster:
        cluster.reset()
    with open_stage(control_plane) as stage:
        yield stage


@pytest.mark.parametrize("name", CASES)
async def test_a_group_acts_as_one_scheduler(stage, name):
    one, group = await stage.run(CASES[name], stage.one), await stage.run(CASES[name], stage.group)

    assert differences(one, group) == [], "\n".join(group.history)
    assert (one.bound.total(), one.pending.total(), one.evicted.total()) == EXPECTED[name]


@pytest.mark.parametrize("seed", [0, 2, 4], ids=["half full", "nearly full", "overfull"])
async def test_a_group_breaks_no_rule_leaves_no_pod_and_evicts_only_for_need(stage, seed):
    """A few of the seeded mixes. `make soak` runs many."""
    outcome = await mixes.run(stage, seed, stage.group)

    # Before that version it is a limit of groups, since the binder cannot refuse an eviction.
    checked = int(stage.one.plane.request("GET", "/version")["minor"]) >= SINCE_MINOR
    faults = [each for each in outcome.faults if checked or not each.endswith(judge.ASSUMED)]
    assert faults == [], "\n".join([*outcome.history, mixes.replay_command(seed)])
    assert outcome.bound


def test_a_seed_fixes_the_input():
    assert mixes.mix(7) == mixes.mix(7) != mixes.mix(8)


@pytest.fixture(scope="class")
def strict(stage):
    """It sees only its partition, and no binder guards it."""
    names = [node_name(number) for number in range(PARTITION)]
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": names}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    base = {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]}]}
    with arms.one(stage.one.plane, base, name="strict") as arm:
        yield arm


class TestControls:
    """The comparison catches real schedulers that do not act as one."""

    async def test_a_strict_partition_is_caught_evicting_beside_empty_nodes(self, stage, strict):
        outcome = await stage.run(CASES["empty-nodes"], strict)

        assert outcome.evicted == {"filler": 32}
        assert sum("had room" in fault for fault in outcome.faults) == 8

    async def test_a_strict_partition_is_caught_leaving_a_pod_that_one_binds(self, stage, strict):
        async with take_turn(strict, bodies.nodes(PARTITION + 1), beside=stage.one) as turn:
            await turn.create_all(
                [*pods(PARTITION + 1, template("whole", 31)), pod("huge", template("huge", 99))]
            )
            await turn.settle()

            assert [name.partition("-")[0] for name in await placed_by_one(turn)] == ["whole"]

    async def test_schedulers_that_race_are_caught_overcommitting(self, stage, strict):
        """Both wake at the same event: that of a new node."""
        async with take_turn(strict, bodies.nodes(1), beside=stage.one) as turn:
            half, names = template("half", 15), ("strict", "one")
            await turn.create_all(pod(f"half-{n}", half, schedulerName=names[n % 2]) for n in range(40))
            for number in range(1, PARTITION):
                await turn.settle()
                if judge.overcommitted(turn.record):
                    break
                await turn.add_nodes([bodies.node(number)])

        crowded = {
            node for node, count in Counter(life.node for life in turn.record.bound).items() if count > 2
        }
        assert judge.overcommitted(turn.record) == crowded != set()
