"""The cache of pods follows any order of changes, and one odd pod in it affects no other."""

import random
from collections import Counter

import pytest

from shuffler.api.scheduling import ClaimSummary
from shuffler.cluster.pods import Pods
from shuffler.planning.loans.plan import Prospect
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Member, NodeState, Snapshot, Usage
from tests.kube.scheduling.bodies import MARKED, node, node_affinity, pod

HUGE = {"key": "zone", "operator": "NotIn", "values": [str(n) for n in range(10_000)]}
TOO_LARGE = "its terms and tolerations take over 32 KiB"


@pytest.mark.parametrize("seed", range(5))
def test_sums_and_holds_agree_with_a_plain_model_and_nothing_is_left_behind(seed):
    rng, pods, stored, claims = random.Random(seed), Pods(), {}, {}

    def change_pod(name, new):
        pods.update_pod(stored.pop(name, None), new, 0)
        stored.update({name: new} if new else {})

    def change_claim(name, new):
        pods.update_claim(claims.pop(name, None), new)
        claims.update({name: new} if new else {})

    for _ in range(200):
        name, place, claim = rng.choice("pqrstu"), rng.choice("mn"), rng.choice("cd")
        spec = rng.choice(
            [
                {"nodeName": place, "priority": rng.choice([-1, 0, 7])},
                {"nodeName": place, "priority": 7},
                {"nodeName": place, "status": {"phase": "Succeeded"}},
                {"claims": [claim], "schedulerName": rng.choice("ab")},
                {"claims": [claim], "schedulingGates": [{"name": "wait"}]},
                {"status": {"nominatedNodeName": place}, "schedulerName": rng.choice("ab")},
                None,
            ]
        )
        change_pod(f"ns/{name}", spec and pod(name, rng.choice("12"), **spec))
        made = ClaimSummary(f"ns/{claim}", selected_node=rng.choice(["", *"mn"]), bound=rng.random() < 0.3)
        change_claim(made.name, rng.choice([made, None]))

        pending = {
            name: each.unbound for name, each in stored.items() if each.unbound and not each.unbound.gated
        }
        assert {name: each.unbound for name, each in pods.pending.items()} == pending
        for place in "mn":
            bound = [each.footprint for each in stored.values() if each.node == place]
            assert pods.usage(place).pods == Counter(bound)
            for least in (-1, 0, 1, 7, 8):
                cpu = sum(dict(each.requests)["cpu"] for each in bound if each.priority >= least)
                assert pods.usage(place).requested("cpu", least) == cpu
            being_made = {
                name for name, each in claims.items() if each.selected_node == place and not each.bound
            }
            holders = [
                name
                for name, each in pending.items()
                if each.workload.scheduler_name == "a"
                and (each.nominated_node == place or being_made & set(each.claims))
            ]
            assert pods.holder(place, ["a"]) in (holders or [None])

    for name in list(stored):
        change_pod(name, None)
    for name in list(claims):
        change_claim(name, None)
    assert pods.usage("m") == Usage()
    assert vars(pods) == vars(Pods())


def test_a_pod_waits_from_its_first_mark_and_needs_no_node_while_it_is_nominated():
    pods, old, seen = Pods(), None, []
    for time, status in enumerate([{}, MARKED, MARKED | {"nominatedNodeName": "n"}, MARKED]):
        pods.update_pod(old, old := pod(status=status), time)
        seen.append((pods.pending["ns/p"].marked_at, pods.pending["ns/p"].needs_node))
    assert seen == [(None, False), (1, True), (1, False), (1, True)]


@pytest.mark.parametrize(
    ("odd", "problem"),
    [
        ({"cpu": "1e999999999"}, ""),
        ({"cpu": "8Ei"}, ""),
        ({"affinity": node_affinity({"key": "zone", "operator": "Gt", "values": ["9" * 5000]})}, ""),
        ({"affinity": node_affinity(HUGE)}, TOO_LARGE),
        ({"tolerations": [{"key": "k"}] * 10_001}, TOO_LARGE),
        ({"claims": ["gone"]}, "its claim ns/gone does not exist"),
    ],
)
def test_an_odd_pod_fits_nowhere_and_the_next_gets_its_loan(odd, problem):
    pods = Pods()
    for each in (
        pod("odd", priority=9, **odd),
        pod("plain", "4"),
        pod("vast", "1e30", nodeName="full", priority=99),
    ):
        pods.update_pod(None, each, 0)
    nodes = [NodeState(node(name, zone="1"), pods.usage(name), "b") for name in ("free", "full")]
    demand = [pods.demand(name, "a") for name in pods.pending]
    plan = plan_loans(Snapshot(nodes, dict.fromkeys("ab", Member("g")), demand))
    assert (demand[0].problem, plan.verdicts["ns/odd"].prospect) == (problem, Prospect.NO_ROOM)
    assert {name: [each.pod for each in loan.pods] for name, loan in plan.loans.items()} == {
        "free": ["ns/plain"]
    }
