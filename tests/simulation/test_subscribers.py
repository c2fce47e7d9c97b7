"""The order of the subscribers changes nothing that a controller writes or reports."""

import asyncio
import random
import re

import pytest

from shuffler.cache.changes import NodeChanged
from shuffler.partitions.controller import Partitions
from tests.simulation.groups.scenario import GroupScenario
from tests.simulation.scenario import Scenario


class Reversed(random.Random):
    """Puts the handlers in the opposite order to a `Random` of the same seed, so every pair swaps."""

    def randint(self, first, last):
        return first + last - super().randint(first, last)


async def counts(replicas):
    """Counters and histograms. It is async because the gauges beside them read the loop's clock."""
    families = (each for replica in replicas for each in replica.shuffler.metrics.registry.collect())
    samples = (sample for each in families if each.type != "gauge" for sample in each.samples)
    return [each for each in samples if not re.search("^process_|_created$", each.name)]


def outcome(scenario, order):
    """Every write to any object with its time, Events and NodePartitions too, and each replica's metrics."""
    world = scenario.world
    world.order, world.same_races = order, True
    scenario.run()
    writes = [(each.time, each.collection, each.name, each.after) for each in world.api.history]
    return writes, asyncio.run(counts(world.replicas))


def check_orders(kind, seed):
    assert outcome(kind(seed), random.Random(seed)) == outcome(kind(seed), Reversed(seed)), (
        "the order matters"
    )


@pytest.mark.parametrize(("kind", "seed"), [(Scenario, 2), (Scenario, 41), (GroupScenario, 3)])
def test_a_seed_gives_the_same_writes_in_any_order(kind, seed):
    check_orders(kind, seed)


def test_a_handler_that_reads_what_another_has_yet_to_write_is_found(monkeypatch):
    build = Partitions.__init__

    def with_a_hasty_handler(partitions, state, client, queue):
        def slow_down_new_nodes(change):
            if change.name not in partitions.ledger:  # Which depends on who hears first.
                queue.postpone(change.name, 1)

        build(partitions, state, client, queue)
        state.changes.subscribe(slow_down_new_nodes, NodeChanged)

    monkeypatch.setattr(Partitions, "__init__", with_a_hasty_handler)
    with pytest.raises(AssertionError, match="the order matters"):
        check_orders(Scenario, 2)
