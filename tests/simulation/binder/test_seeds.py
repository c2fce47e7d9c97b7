"""The binder's seeds find no violation and replay exactly, and its judge does find faults that are put in."""

import math
import re

import pytest

from shuffler.admission.binder import judge, room_rules, topology_rules, volume_rules
from shuffler.admission.binder.attempt import Attempt
from shuffler.admission.binder.cache import Cache
from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.binder.taints import Taints
from shuffler.admission.groups import Groups
from shuffler.kube.election import Election
from tests.simulation.binder.scenario import BinderScenario
from tests.simulation.promises import Violation
from tests.simulation.scenario import replay_command


def run(seed):
    scenario = BinderScenario(seed)
    try:
        scenario.run()
    except Exception as error:
        error.add_note(f"replay: {replay_command(seed, 'binder')}")
        raise
    return scenario.world


def violations(likely):
    """Any change alters what a seed does, so the others follow."""
    for seed in (likely, *range(200)):
        try:
            run(seed)
        except Violation as violation:
            yield str(violation)


def test_every_promise_is_kept_while_binds_are_admitted_and_refused():
    requests = [request for seed in range(8) for request in run(seed).requests]
    assert {"admitted", "requests", "no_leader"} <= {each.verdict.result for each in requests if each.verdict}


def test_a_seed_replays_identically():
    first, second = ([*map(str, run(0).requests)] for _ in range(2))
    assert first == second != []


async def nothing(*_):
    pass


async def only_add(taints, node, reconcile=Taints._reconcile):
    if taints._ledger.is_held(node, 0):
        await reconcile(taints, node)


def without(rule):
    return judge, "_RULES", [each for each in judge._RULES if each is not rule]


LEADS_UNTIL_TOLD = property(lambda election: election.leading_until > -math.inf)
FAULTS = {
    "no reservation": (Ledger, "reserve", lambda *_: None, "Booked once", 1),
    "no catch-up": (Cache, "_catch_up", nothing, "Booked once", 22),
    "no end to a term": (Election, "leading", LEADS_UNTIL_TOLD, "Booked once", 23),
    "no ports": (*without(room_rules.ports), "Booked once: port", 0),
    "no anti-affinity": (*without(topology_rules.anti_affinity), "Booked once: anti-affinity", 2),
    "no claims": (*without(volume_rules.single_pod_claims), "Booked once: claim", 17),
    "no need of a leader": (Groups, "needs_leader", lambda *_: False, "Closed", 1),
    "own pods as rivals": (Attempt, "is_rival", lambda *_: True, "No refusal without a rival", 14),
    "no end to a reservation": (Cache, "_look_for", nothing, "Nothing left: .* reservation|None for ever", 1),
    "no end to a taint": (Taints, "_reconcile", only_add, "Nothing left: .* tainted", 3),
}


@pytest.mark.parametrize(("owner", "name", "fault", "promise", "likely"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found(monkeypatch, owner, name, fault, promise, likely):
    monkeypatch.setattr(owner, name, fault)
    assert any(re.match(promise, violation) for violation in violations(likely))
