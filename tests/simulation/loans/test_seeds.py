"""A group's seeds find no violation and replay exactly, and its judge does find faults that are put in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import structs

from maintainer import Ledger
from shuffler.cluster import decisions, lending
from shuffler.cluster.pod_watch import PodWatch
from shuffler.cluster.pods import Pods
from shuffler.controllers.node.handoff import drain
from shuffler.planning.loans import planner
from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from tests.simulation.loans import test_demand
from tests.simulation.loans.scenario import LoanScenario
from tests.simulation.loans.stage import grouped
from tests.simulation.promises import Violation
from tests.simulation.scenario import replay_command
from tests.simulation.schedulers import UNSCHEDULABLE

MILD = [seed for seed in range(200) if not LoanScenario.is_rough(seed)]


def run(seeds):
    for seed in seeds:
        try:
            LoanScenario(seed).run()
        except Exception as error:
            error.add_note(f"replay: {replay_command(seed, 'loans')}")
            raise


def violations():
    """A fault may break other promises too, in earlier seeds."""
    for seed in MILD:
        try:
            LoanScenario(seed).run()
        except Violation as violation:
            yield violation


def test_every_promise_is_kept():
    run(range(10))


def test_a_seed_replays_identically_in_another_process():
    command = [sys.executable, *replay_command(0, "loans").split()[1:]]
    first, second = (
        subprocess.check_output(
            command, cwd=Path(__file__).parents[3], env=os.environ | {"PYTHONHASHSEED": salt}
        )
        for salt in "12"
    )
    assert b"world changes pods/" in first
    assert first == second


@pytest.mark.parametrize(
    ("owner", "name", "fault", "promise"),
    [
        (Holdings, "available", lambda *_: 0, "Stranded"),
        (Fit, "with_room", lambda self, workload, among, stuck=0: among, "Still: .* no waiting pod fits it"),
        (planner._Planner, "_may_return", lambda *_: False, "Returned"),
        (decisions, "loan_after", lambda *_: None, "Recorded"),
        (lending, "SWEEP", 15, "Patient"),
    ],
    ids=["no loan", "no count of room", "no return", "no annotation", "no sweep"],
)
def test_a_fault_is_found(monkeypatch, owner, name, fault, promise):
    monkeypatch.setattr(owner, name, fault)
    assert any(re.match(promise, str(violation)) for violation in violations())


def test_a_lent_node_that_counts_for_its_borrower_is_found(monkeypatch):
    def borrower(ledger, node):
        return move.target if (move := ledger.moves.get(node)) else ledger.owner(node)

    monkeypatch.setattr(Ledger, "destination", borrower)
    assert any(re.match("Recorded|Still", str(violation)) for violation in violations())


def test_a_standby_that_follows_pods_is_found(monkeypatch):
    follow = PodWatch._follow

    def as_if_leading(self, change):
        term, self._state.term = self._state.term, 1
        follow(self, change)
        self._state.term = term

    monkeypatch.setattr(PodWatch, "_follow", as_if_leading)
    assert any(str(violation).startswith("Free") for violation in violations())


def test_a_loan_against_a_pin_is_found(monkeypatch):
    node_state = lending.Lending.node_state
    monkeypatch.setattr(
        lending.Lending, "node_state", lambda *a: structs.replace(node_state(*a), takers=None)
    )
    monkeypatch.setattr(decisions, "still_good", lambda *_: True)
    with pytest.raises(Violation, match="Allowed"):
        test_demand.test_pins_and_selectors_hold()


def test_a_loan_of_a_held_node_is_found(monkeypatch):
    monkeypatch.setattr(Pods, "holder", lambda *_: None)
    with pytest.raises(Violation, match="Held"):
        test_demand.test_a_held_node_is_not_lent_until_its_pod_is_gone(
            hold=test_demand.preempt, lender="Acknowledge"
        )


@pytest.mark.parametrize(("marked", "promise"), [(False, "Unforced"), (True, "Booked once")])
def test_a_drain_that_overlooks_a_bind_in_flight_is_found(monkeypatch, marked, promise):
    @grouped()
    async def script(group):
        await group.start_full(a=1, b=1)
        group.members.bind_times = (10,)
        [pod] = group.add_pods("b")
        group.add_pods("a", priority=1, preemptionPolicy="Never")
        await group.releasing()
        if marked:
            group.patch_pod(pod, UNSCHEDULABLE)
        await group.bound([pod])

    monkeypatch.setattr(drain, "hold_of", lambda *_: None)
    with pytest.raises(Violation, match=promise):
        script()
