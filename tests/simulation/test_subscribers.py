"""The order of the subscribers changes nothing that a controller writes or reports."""

import pytest

from shuffler.cache.changes import NodeChanged
from shuffler.partitions.controller import Partitions
from tests.simulation.groups.scenario import GroupScenario
from tests.simulation.scenario import Scenario


def outcome(scenario, order):
    """Every write to any object with its time, Events and NodePartitions too, and the final owners."""
    world = scenario.world
    world.order.seed(order)
    world.same_races = True
    scenario.run()
    return [(each.time, each.collection, each.name, each.after) for each in world.api.history], world.owners()


def check_orders(kind, *seeds):
    for seed in seeds:
        first = outcome(kind(seed), order=0)
        for order in (1, 2):
            assert outcome(kind(seed), order) == first, "the order matters"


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
        check_orders(Scenario, *range(10))
