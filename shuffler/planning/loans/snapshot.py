"""All that the loan planner is told. Nothing in it changes afterwards, so it may be read on a thread."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from msgspec import Struct

from shuffler.api.scheduling import Amounts, Footprint, HostPort, NodeSelector, NodeSummary, Workload


class Usage(Struct, frozen=True, gc=False):
    """The pods that are bound to one node, whoever bound them."""

    pods: Mapping[Footprint, int] = {}
    sums: tuple[tuple[int, Amounts], ...] = ()  # For each priority, the lowest first: of it and all above.
    ports: tuple[tuple[int, HostPort], ...] = ()  # Each with its pod's priority.

    @classmethod
    def of(cls, pods: Mapping[Footprint, int]) -> Self:
        sums: dict[int, dict[str, int]] = {}
        total: dict[str, int] = {}
        for pod in sorted(pods, key=lambda pod: -pod.priority):
            if pod.priority not in sums:
                total = sums[pod.priority] = dict(total)
            count = pods[pod]
            for resource, amount in pod.requests:
                total[resource] = total.get(resource, 0) + count * amount
        ports = tuple((pod.priority, port) for pod in pods for port in pod.ports)
        return cls(dict(pods), tuple(reversed(sums.items())), ports)

    def requested(self, resource: str, least_priority: float) -> int:
        for priority, amounts in self.sums:
            if priority >= least_priority:
                return amounts.get(resource, 0)
        return 0


class NodeState(Struct, frozen=True, gc=False):
    node: NodeSummary
    usage: Usage
    owner: str | None = None
    takers: frozenset[str] | None = None  # The schedulers that may own it. None: any.
    home: str | None = None  # If it is lent.
    due: bool = False  # Its loan has reached `until`.
    arriving_at: str | None = None  # The borrower of a loan that has yet to be committed.
    new: bool = False  # It was brought for pods, and its owner may not have retried them yet.
    brought_for: Collection[Workload] = ()  # If it is arriving or new, those that it has yet to serve.
    arriving_for: Collection[str] = ()  # Pods.
    busy: bool = False  # It is moving for another reason, or is held for a pod. It is of use to nobody.
    resting: bool = False  # A loan or a return of it has just failed.
    troubled: bool = False  # One has failed lately. It is picked last, so that the others get their turn.


class Member(Struct, frozen=True):
    group: str
    active: bool = True
    backlog: int = 0  # Its pending pods.
    shunned: bool = False  # It has lately failed to give up a node.


class Demand(Struct, frozen=True, gc=False):
    """A pending pod of an Active member."""

    pod: str
    borrower: str
    workload: Workload
    created: str = ""
    volumes: tuple[NodeSelector, ...] = ()  # A node must meet each.
    problem: str = ""  # Why no node will do.
    overdue: bool = True  # It has waited too long to give way to its borrower's other pods.


class Record(Struct, frozen=True, gc=False):
    """How a workload has fared."""

    refused: bool = False  # Its scheduler has turned down a node that it fits by our count.
    passed_over: bool = False  # It had room that went unused for a sweep, so it is served after the others.
    trials: int = 1  # How many nodes may be on trial for it at once.
    failures: int = 0  # In a row.
    backing_off: bool = False
    tried: frozenset[str] = frozenset()  # Nodes that a trial should pick last.


NO_RECORD = Record()


@dataclass(frozen=True)
class Snapshot:
    nodes: Sequence[NodeState]  # With demand, all of the cluster. Otherwise those that are lent.
    members: Mapping[str, Member]  # All that are Active or Unknown.
    demand: Sequence[Demand]  # The pods that are marked unschedulable.
    records: Mapping[Workload, Record] = field(default_factory=dict)
    spent: Mapping[str, float] = field(default_factory=Counter)  # Of each group's budget for trials.
    queued: Sequence[Demand] = ()  # Pods that their schedulers have yet to try.

    def record(self, workload: Workload) -> Record:
        return self.records.get(workload, NO_RECORD)
