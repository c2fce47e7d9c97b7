"""Keeps the nodes that choosy pods need from the pods that could go anywhere.

A lent node is the emptiest that its borrower has, so any pod that can use it will. If few nodes suit a pod,
its node would be lost to pods that could have gone anywhere. So it is brought once those have theirs.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from operator import or_

from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from shuffler.planning.loans.snapshot import Demand
from shuffler.planning.node_sets import NodeSet

_FEWEST_RIVALS = 10  # Pods. A scheduler that keeps up has a few in its queue, too.
_MOST_KINDS = 20  # Of rivals, for each borrower.
_CHOICE = 2  # A rival suits so many times as many nodes, or more.


class Scarce:
    """Make it before any room is reserved."""

    def __init__(self, demand: Sequence[Demand], fit: Fit) -> None:
        choosy = {(pod.workload, pod.volumes): pod for pod in demand if pod.workload.selectors or pod.volumes}
        choices: set[NodeSet] = set()
        for pod in choosy.values():
            if (allowed := fit.allowed(pod)) not in choices and fit.with_room(pod.workload, allowed):
                choices.add(allowed)
        smallest_first = sorted(choices, key=int.bit_count)
        self._sizes = [nodes.bit_count() for nodes in smallest_first]
        self._unions = list(accumulate(smallest_first, or_, initial=0))

    def beside(self, allowed: NodeSet) -> NodeSet:
        """The nodes of the pods that have far less choice than one with these."""
        return self._unions[bisect_right(self._sizes, allowed.bit_count() // _CHOICE)]


def deferred(
    loans: Sequence[tuple[Demand, int]], queued: Sequence[Demand], fit: Fit, holdings: Holdings
) -> set[int]:
    """`loans` has each pod that is planned on another member's node, with that node's number."""

    def choice(pod: Demand) -> NodeSet:
        return fit.allowed(pod) & holdings.in_reach(pod.borrower)

    urgent = {number for pod, number in loans if pod.overdue or pod.workload.gang}
    patient = ((pod, n) for pod, n in loans if n not in urgent and fit.nodes[n].arriving_at is None)
    if not (choosy := [(pod, number) for pod, number in patient if pod.workload.selectors or pod.volumes]):
        return set()
    pods = defaultdict[str, Counter[tuple[NodeSet, int]]](Counter)
    for pod in (*queued, *(pod for pod, _ in loans)):
        pods[pod.borrower][choice(pod), pod.workload.priority] += 1
    kinds = {
        borrower: [
            (nodes, nodes.bit_count(), priority, count)
            for (nodes, priority), count in each.most_common(_MOST_KINDS)
        ]
        for borrower, each in pods.items()
    }

    def rivals(pod: Demand, number: int) -> int:
        least, own = _CHOICE * choice(pod).bit_count(), pod.workload.priority
        return sum(
            count
            for nodes, size, priority, count in kinds[pod.borrower]
            if size >= least and priority >= own and nodes >> number & 1
        )

    return {number for pod, number in choosy if rivals(pod, number) >= _FEWEST_RIVALS}
