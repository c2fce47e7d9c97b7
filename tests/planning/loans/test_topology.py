"""A term that would take too long to count gives no hint, and takes none from any other."""

from shuffler.api.scheduling import Match, PodTerm, Relation
from shuffler.planning.loans import topology
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Member, Snapshot
from tests.planning.loans.oracle import bound, node, pod, term


def test_a_huge_selector_is_not_compared_with_every_pod(monkeypatch):
    compared, selects = [], topology.selects
    monkeypatch.setattr(topology, "selects", lambda *each: compared.append(each[0]) or selects(*each))
    labelled = [bound(0, labels=(("app", "web"), ("n", str(number)))) for number in range(100)]
    nodes = [node(f"full-{n}", "b", 9, pods=[each]) for n, each in enumerate(labelled)] + [node("free", "b")]
    huge = tuple(Match(f"key-{number}", "DoesNotExist") for number in range(9000))
    demand = [
        pod(
            "ns/huge", cpu=9, terms=(PodTerm(Relation.ANTI_AFFINITY, "host", (), huge, selects_itself=True),)
        ),
        pod("ns/plain", terms=(term(Relation.ANTI_AFFINITY),)),
    ]

    plan = plan_loans(Snapshot(nodes, {"a": Member("g"), "b": Member("g")}, demand))

    assert huge not in compared
    assert plan.verdicts["ns/plain"].node == "free"
