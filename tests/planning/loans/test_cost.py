"""No pod costs a pass over the nodes. Work is counted in lines of Python run, which no load can change."""

import sys

import pytest

from shuffler.api.scheduling import ANY_ADDRESS, HostPort, Match, Relation, Taint, Toleration
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Member, Snapshot
from tests.planning.loans.oracle import bound, node, pod, selector, term

# No two pods are alike, so that no verdict serves for another.
HOPELESS = {
    "too large": lambda n: {"cpu": 1001 + n},
    "too large even by preemption": lambda n: {"cpu": 1001, "priority": 1 + n},
    "an unknown value": lambda n: {"selectors": (selector("zone", f"none-{n}"),)},
    "an unknown label": lambda n: {"selectors": (selector(f"none-{n}", "x"),)},
    "a comparison": lambda n: {"selectors": (((Match("size", "Gt", (str(1000 + n),)),),),)},
    "tolerations": lambda n: {"cpu": 1001, "tolerations": (Toleration(f"key-{n}", "Exists"),)},
    "a volume": lambda n: {"volumes": (selector("host", f"gone-{n}"),)},
    "a gang": lambda n: {"cpu": 1001 if n % 2 else 1, "gang": str(n // 2)},
    "anti-affinity": lambda n: {"cpu": 1001, "terms": (term(Relation.ANTI_AFFINITY, app=f"app-{n}"),)},
}
SERVED = {
    "small": lambda _: {"cpu": 1},
    "a node each": lambda _: {"cpu": 900},
    "a host port": lambda n: {"ports": (HostPort("TCP", 1 + n, ANY_ADDRESS),)},
}


def plan_and_count(nodes, pods, fields):
    def state(n):
        labels, taints = {"zone": str(n % 3), "size": str(n)}, (Taint("t"),) if n % 10 == 0 else ()
        return node(f"n{n}", "bc"[n % 2], 1000, pods=[bound(1 + n % 7)], labels=labels, taints=taints)

    def count(*_):
        nonlocal lines
        lines += 1
        return count

    demand = [pod(f"ns/p{n}", controller=str(n), **fields(n)) for n in range(pods)]
    snapshot = Snapshot([state(n) for n in range(nodes)], dict.fromkeys("abc", Member("g")), demand)
    lines, before = 0, sys.gettrace()
    sys.settrace(count)
    try:
        plan = plan_loans(snapshot)
    finally:
        sys.settrace(before)
    return plan, lines


@pytest.mark.parametrize("case", HOPELESS | SERVED)
def test_one_more_pod_costs_no_more_in_a_larger_cluster(case):
    def lines_for_a_pod(nodes):
        (_, few), (plan, many) = (plan_and_count(nodes, pods, (HOPELESS | SERVED)[case]) for pods in (10, 40))
        assert sum(len(loan.pods) for loan in plan.loans.values()) == (40 if case in SERVED else 0)
        return (many - few) / 30

    assert lines_for_a_pod(500) < lines_for_a_pod(50) + 45  # A pass would take at least 450 more.
