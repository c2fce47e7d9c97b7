"""With groups, the seeded simulation finds no violation, and does find faults that are put in."""

import pytest

from shuffler.cache.state import ClusterState
from shuffler.partitions.handoff import drain, parties
from shuffler.partitions.node import labels
from shuffler.partitions.rebalance import controller as rebalance
from tests.simulation.groups.scenario import GroupScenario
from tests.simulation.promises import Violation
from tests.simulation.scenario import replay_command


def run(seeds, likely=None):
    """`likely` goes first, which only shortens a search."""
    for seed in sorted(seeds, key=lambda seed: seed != likely):
        try:
            GroupScenario(seed).run()
        except Exception as error:
            error.add_note(f"replay: {replay_command(seed, 'groups')}")
            raise


def test_every_promise_is_kept():
    run(range(30))


def group_of_a_present_owner(state, _, owner):
    return state.schedulers[owner].spec.group if owner in state.schedulers else None


@pytest.mark.parametrize(
    ("owner", "name", "fault", "promise", "likely"),
    [
        (ClusterState, "binder_leads", property(lambda _: False, lambda *_: None), "One write", 3),
        (ClusterState, "binder_leads", property(lambda _: True, lambda *_: None), "Released|Reserved", 1),
        (labels, "_group_label", group_of_a_present_owner, "Kept", 9),
        (parties, "members_to_wait_for", lambda *_: [], "Drained", 3),
        (drain, "members_to_wait_for", lambda *_: [], "Drained: .* may be on its way", 15),
        (rebalance, "LOANS_ENDED", None, "Fair", 3),
    ],
    ids=[
        "the binder is overlooked",
        "a binder is taken for granted",
        "a deleted member's nodes lose the label",
        "a node leaves its group at once",
        "only the owner's pods are drained",
        "loans end with no plan",
    ],
)
def test_a_fault_is_found(monkeypatch, owner, name, fault, promise, likely):
    monkeypatch.setattr(owner, name, fault, raising=name != "binder_leads")
    with pytest.raises(Violation, match=promise):
        run(range(500), likely)
