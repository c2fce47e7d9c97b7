"""The plugin in the real framework, with no cluster."""

from rack_aware import RackAware

from shuffler.plugins import Node, Scheduler, decide

PLUGIN = RackAware(label="rack", reserved={"r1": "training"})
SCHEDULERS = [Scheduler("batch"), Scheduler("training")]


def test_a_reserved_rack_is_refused_to_other_schedulers():
    decision = decide(Node("n", labels={"rack": "r1"}), SCHEDULERS, PLUGIN)
    assert decision.refusals == {"batch": "RackAware: r1 is reserved for training"}


def test_any_other_rack_is_a_pool_that_all_share():
    decision = decide(Node("n", labels={"rack": "r2"}), SCHEDULERS, PLUGIN)
    assert (decision.group.pool, decision.refusals) == (("r2",), {})


def test_a_node_without_a_rack_is_open_to_all():
    decision = decide(Node("n"), SCHEDULERS, PLUGIN)
    assert (decision.failure, decision.refusals) == (None, {})
