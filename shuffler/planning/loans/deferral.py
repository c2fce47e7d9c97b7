"""Which loans should wait for the borrower's other pods.

A lent node is the emptiest that its borrower has, so any pod that can use it will. If few nodes suit a pod,
its node would be lost to pods that could have gone anywhere. So it is brought once those have theirs.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from shuffler.planning.loans.node_sets import NodeSet
from shuffler.planning.loans.snapshot import Demand

_FEWEST_RIVALS = 10  # Pods. A scheduler that keeps up has a few in its queue, too.
_MOST_KINDS = 20  # Of rivals, for each borrower.
_CHOICE = 2  # A rival suits so many times as many nodes, or more.


def deferred(
    loans: Sequence[tuple[Demand, int]], queued: Sequence[Demand], fit: Fit, holdings: Holdings
) -> set[int]:
    """`loans` has each pod that is planned on another member's node, with that node's number."""

    def choice(pod: Demand) -> NodeSet:
        return fit.allowed(pod) & holdings.in_reach(pod.borrower)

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

    contested = {number for pod, number in loans if rivals(pod, number) >= _FEWEST_RIVALS}
    urgent = {number for pod, number in loans if pod.overdue or pod.workload.gang}
    return {number for number in contested - urgent if fit.nodes[number].arriving_at is None}
