"""The demo's "fewest possible" is the fewest, and follows weights, pools, selectors and plugins."""

import itertools
import random

import pytest

from shuffler.api.objects import Node, Scheduler, SchedulerSpec
from shuffler.api.selector import LabelSelector
from shuffler.errors import ShufflerError
from shuffler.inspection.configuration import Configuration
from shuffler.inspection.survey import Survey, machines_of
from shuffler.plugins.framework import Framework
from shuffler.plugins.handle import Handle
from shuffler.plugins.registry import Registry
from shuffler.policy.source import Policy
from shuffler.sandbox.demo.change import fewest_moves, goal_of_policy
from shuffler.settings import DEFAULT_TOLERANCE, Settings

NODES = [Node(f"n{index}", labels={"zone": zone}) for index, zone in enumerate("xxyy")]
IN_ZONE_X = SchedulerSpec(node_selector=LabelSelector(match_labels={"zone": "x"}))


def test_the_plain_sum_agrees_with_trying_every_assignment():
    rng = random.Random(1)
    for _ in range(100):
        schedulers = "abc"[: rng.randint(1, 3)]
        owners = [rng.choice([*"aabc", "gone", None]) for _ in range(rng.randint(0, 6))]
        best = min(
            sum(old != new for old, new in zip(owners, fair, strict=True))
            for fair in itertools.product(schedulers, repeat=len(owners))
            if max(map(fair.count, schedulers)) - min(map(fair.count, schedulers)) <= 1
        )
        seen = {machine: owner for machine, owner in enumerate(owners) if owner}
        assert fewest_moves(range(len(owners)), schedulers, seen) == best


def goal(spec, handles, beating):
    schedulers = {"a": Scheduler("a", spec=spec), "b": Scheduler("b")}
    policy = Policy(DEFAULT_TOLERANCE, {}, Framework(handles))
    return goal_of_policy(
        Survey(Configuration(Settings(), policy), schedulers, {}, "", machines_of(NODES)), beating
    )


@pytest.mark.parametrize(
    ("spec", "spread_by", "beating", "fewest"),
    [
        (SchedulerSpec(), [], ["a", "b"], 0),
        (SchedulerSpec(weight=3), [], ["a", "b"], 1),
        (SchedulerSpec(weight=0), [], ["a", "b"], 2),
        (SchedulerSpec(), ["zone"], ["a", "b"], 2),
        (SchedulerSpec(), [], ["b"], 2),
        (IN_ZONE_X, [], ["b"], 0),
    ],
)
async def test_the_fewest_moves_follow_the_policy(spec, spread_by, beating, fewest):
    moves_left = await goal(spec, Registry().built_in(spread_by), beating)
    assert moves_left({"n0": "a", "n1": "a", "n2": "b", "n3": "b"}) == fewest


async def test_a_failing_plugin_is_named_rather_than_taken_for_a_fair_cluster():
    class Broken:
        def pool(self, node):
            return node.labels["rack"]

    with pytest.raises(ShufflerError, match="plugin Broken failed in pool: KeyError"):
        await goal(SchedulerSpec(), [Handle("Broken", Broken())], ["a", "b"])
