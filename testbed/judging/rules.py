"""Kubernetes' rules for where a pod may go, written afresh: they share no code with the binder's.

A watch does not show what a scheduler knew. So each rule is given two sets of pods, those to count against
the placement and those to count in its favour, and the caller decides who gets the benefit of the doubt.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from testbed.judging.objects import Node, Pod, Term, amounts
from testbed.judging.record import Record


@dataclass(frozen=True)
class Placed:
    pod: Pod
    node: Node
    leaving: bool = False  # A spread does not count it.


def objections(
    record: Record, placed: Placed, against: Sequence[Placed], in_favour: Sequence[Placed]
) -> Iterator[str]:
    """The names of the rules that it breaks."""
    pod, node = placed.pod, placed.node
    beside = [other.pod for other in against if other.node.name == node.name]
    if not pod.selects(node):
        yield "node affinity"
    if _lacks_room(pod, node, beside):
        yield "requests"
    if any(pod.host_ports & other.host_ports for other in beside):
        yield "ports"
    if (exclusive := _exclusive_claims(record, pod)) and any(
        exclusive & _exclusive_claims(record, other.pod) for other in against
    ):
        yield "claim"
    if any(_repels(placed, other) or _repels(other, placed) for other in against):
        yield "anti-affinity"
    if any(_lacks_company(placed, term, against, in_favour) for term in pod.affinity):
        yield "affinity"
    if any(_skew(record, placed, term, against, in_favour) > term.max_skew for term in pod.spreads):
        yield "spread"


def _lacks_room(pod: Pod, node: Node, beside: Sequence[Pod]) -> bool:
    """Like the kubelet, it ignores a resource that the node does not list."""
    room, requested = amounts(node.status.allocatable), sum((each.requests for each in beside), pod.requests)
    return any(requested[resource] > room[resource] for resource in pod.requests.keys() & room.keys())


def _exclusive_claims(record: Record, pod: Pod) -> set[tuple[str, str]]:
    return {(pod.metadata.namespace, claim) for claim in pod.claims} & record.exclusive_claims


def _selects(pod: Pod, term: Term, other: Pod) -> bool:
    return pod.metadata.namespace == other.metadata.namespace and term.label_selector.matches(other.labels)


def _near(term: Term, one: Placed, other: Placed) -> bool:
    domain = one.node.labels.get(term.topology_key)
    return domain is not None and domain == other.node.labels.get(term.topology_key)


def _repels(one: Placed, other: Placed) -> bool:
    return any(
        _near(term, one, other) and _selects(one.pod, term, other.pod) for term in one.pod.anti_affinity
    )


def _lacks_company(
    placed: Placed, term: Term, against: Sequence[Placed], in_favour: Sequence[Placed]
) -> bool:
    """The first pod of a kind that must be near its own kind may go anywhere."""
    pod = placed.pod
    if any(_near(term, placed, other) and _selects(pod, term, other.pod) for other in in_favour):
        return False
    return not _selects(pod, term, pod) or any(
        _selects(pod, term, other.pod) and not _near(term, placed, other) for other in against
    )


def _skew(
    record: Record, placed: Placed, term: Term, against: Sequence[Placed], in_favour: Sequence[Placed]
) -> int:
    pod, key = placed.pod, term.topology_key

    def counts(others: Sequence[Placed]) -> Counter[str | None]:
        return Counter(
            other.node.labels.get(key)
            for other in others
            if not other.leaving and _selects(pod, term, other.pod) and pod.selects(other.node)
        )

    own, elsewhere = placed.node.labels.get(key), counts(in_favour)
    domains = {node.labels.get(key) for node in record.nodes.values() if pod.selects(node)} - {None, own}
    here = counts([*against, placed])[own]
    return here - min((elsewhere[domain] for domain in domains), default=here)
