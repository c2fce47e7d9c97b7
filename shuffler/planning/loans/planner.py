"""Demand and room in, loans with their reasons out.

A plan binds nothing, so a wrong guess costs a move and never a double booking. It is made afresh each time,
and a loan that it no longer lists is to be called off.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from msgspec import Struct

from maintainer import EnqueueReason, Move
from shuffler.api.scheduling import Workload
from shuffler.planning.loans.fit import Fit
from shuffler.planning.loans.holdings import Holdings
from shuffler.planning.loans.node_sets import NodeSet, last, set_of
from shuffler.planning.loans.snapshot import Demand, NodeState, Record, Snapshot
from shuffler.planning.loans.topology import Topology

BUDGET = 5  # How many trials of a group may fail before it has to wait.
_MOST_KEPT_BACK = 3  # Of the budget, from workloads that keep failing, for those that have not.
_NO_RECORD = Record()


class Prospect(Enum):
    AT_HOME = auto()  # It fits a node that its scheduler has had for a while.
    LOAN = auto()  # A node is being brought for it, or has just been.
    BLOCKED = auto()  # It fits only nodes that cannot be lent just now.
    BACKING_OFF = auto()  # Loans for it have failed, or it waits to see how a trial ends.
    NO_ROOM = auto()  # Also if the room goes to pods that are ahead of it.
    GANG = auto()  # Another pod of its gang has no room.


class Verdict(Struct, frozen=True, gc=False):
    prospect: Prospect
    node: str = ""  # For the first two.


class PlannedLoan(Struct, frozen=True):
    """If the borrower is the node's home, it is an early return."""

    borrower: str
    pods: list[Demand]  # Never empty, and the most urgent first.

    @property
    def cause(self) -> str:
        more = f" and {len(self.pods) - 1} more are" if self.pods[1:] else " is"
        return f"pod {self.pods[0].pod}{more} unschedulable in {self.borrower}"


@dataclass(frozen=True)
class LoanPlan:
    loans: Mapping[str, PlannedLoan]  # By node, the most urgent first.
    returns: Sequence[str]  # The nodes that are to go home.
    verdicts: Mapping[str, Verdict]  # By pod.

    def moves(self, homes: Mapping[str, str]) -> dict[str, Move]:
        """By node."""
        lend, end = EnqueueReason.POD_UNSCHEDULABLE, EnqueueReason.LOAN_ENDED
        moves = {name: Move(loan.borrower, lend, loan.cause) for name, loan in self.loans.items()}
        return moves | {
            name: Move(homes[name], end, "its loan has ended") for name in self.returns if name in homes
        }


def on_trial(workload: Workload, record: Record | None) -> bool:
    """Our count is not enough to tell where it fits."""
    return bool(workload.terms or workload.opaque or (record and record.refused))


def plan_loans(snapshot: Snapshot) -> LoanPlan:
    planner = _Planner(snapshot)
    for pods in _in_turn(snapshot.demand, snapshot.records):
        planner.serve(pods)
    loans: dict[str, PlannedLoan] = {}
    for pod, number in planner.placed:
        if (state := planner.nodes[number]).owner != pod.borrower:
            loans.setdefault(state.node.name, PlannedLoan(pod.borrower, [])).pods.append(pod)
    wanted = {number for _, number in planner.placed}
    idle = (each for number, each in enumerate(planner.nodes) if each.due and number not in wanted)
    returns = sorted(each.node.name for each in idle if _may_return(each, snapshot))
    return LoanPlan(loans, returns, planner.verdicts)


def _in_turn(demand: Iterable[Demand], records: Mapping[Workload, Record]) -> list[list[Demand]]:
    """By priority, then by age, but those last that have been passed over. A gang goes with its first pod."""
    behind = {workload for workload, record in records.items() if record.passed_over}
    turns: dict[object, list[Demand]] = {}
    for pod in sorted(demand, key=lambda p: (p.workload in behind, -p.workload.priority, p.created, p.pod)):
        gang = pod.workload.gang and (pod.workload.namespace, pod.workload.gang)
        turns.setdefault(gang or pod.pod, []).append(pod)
    return list(turns.values())


def _may_return(state: NodeState, snapshot: Snapshot) -> bool:
    both = (snapshot.members.get(name or "") for name in (state.owner, state.home))
    return not (state.new or state.busy or state.resting) and all(each and each.active for each in both)


def _free_cpu(state: NodeState) -> tuple[int, str]:
    return state.node.allocatable.get("cpu", 0) - state.usage.requested("cpu", -math.inf), state.node.name


class _Planner:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.nodes = sorted(snapshot.nodes, key=_free_cpu)  # So the last of a set serves the most pods.
        self._numbers = {each.node.name: number for number, each in enumerate(self.nodes)}
        self._fit = Fit(self.nodes)
        self._topology = Topology(self.nodes, self._fit.index)
        self._holdings = Holdings(self.nodes, snapshot.members)
        self._spent = defaultdict[str, float](float, snapshot.spent)
        self._trials = defaultdict[Workload, NodeSet](int)
        self._unserved: dict[object, Verdict] = {}  # Room only shrinks, so it holds for the next pod alike.
        self.placed: list[tuple[Demand, int]] = []
        self.verdicts: dict[str, Verdict] = {}

    def serve(self, pods: list[Demand]) -> None:
        """All of them or none."""
        if len(pods) == 1:
            self.verdicts[pods[0].pod] = self._serve(pods[0])
            return
        before, holdings, spent = len(self.placed), self._holdings.fork(), self._spent.copy()
        verdicts = {pod.pod: self._serve(pod) for pod in pods}
        if unserved := {verdict.prospect for verdict in verdicts.values() if not verdict.node}:
            self._holdings, self._spent = holdings, spent
            while len(self.placed) > before:
                self._reserve(*self.placed.pop(), count=-1)
            waits = Prospect.BLOCKED if Prospect.BLOCKED in unserved else Prospect.BACKING_OFF
            common = Verdict(Prospect.GANG if Prospect.NO_ROOM in unserved else waits)
            verdicts = {
                pod: each if each.prospect is Prospect.NO_ROOM else common for pod, each in verdicts.items()
            }
        self.verdicts |= verdicts

    def _serve(self, pod: Demand) -> Verdict:
        alike = pod.workload, pod.volumes, pod.problem
        if verdict := self._unserved.get(alike):
            return verdict
        record = self._snapshot.records.get(pod.workload, _NO_RECORD)
        allowed = self._fit.allowed(pod) & self._holdings.in_reach(pod.borrower)
        find = self._find_trial if on_trial(pod.workload, record) else self._find_node
        if isinstance(found := find(pod, record, allowed), Prospect):
            return self._unserved.setdefault(alike, Verdict(found))
        self._holdings.claim(pod.borrower, found)
        self._reserve(pod, found, count=1)
        self.placed.append((pod, found))
        state = self.nodes[found]
        at_home = state.owner == pod.borrower and not state.new
        return Verdict(Prospect.AT_HOME if at_home else Prospect.LOAN, state.node.name)

    def _find_node(self, pod: Demand, record: Record, allowed: NodeSet) -> int | Prospect:
        holdings = self._holdings
        if not (fitting := self._fit.with_room(pod.workload, allowed)):
            return Prospect.NO_ROOM
        if at_hand := fitting & holdings.at_hand(pod.borrower):
            owned = at_hand & holdings.owned(pod.borrower)
            return last(owned & ~holdings.due or owned or at_hand)
        if record.backing_off:
            return Prospect.BACKING_OFF
        available = fitting & holdings.available(pod.borrower)
        return holdings.pick(pod.borrower, available) if available else Prospect.BLOCKED

    def _find_trial(self, pod: Demand, record: Record, allowed: NodeSet) -> int | Prospect:
        """Its scheduler has refused the nodes that it has had for a while. A trial node is for one pod."""
        holdings, workload, borrower = self._holdings, pod.workload, pod.borrower
        refused = holdings.owned(borrower) & ~holdings.new
        possible = self._topology.possible(workload, allowed & ~refused)
        if not (fitting := self._fit.with_room(workload, possible)):
            return Prospect.NO_ROOM
        at_hand, trials = holdings.at_hand(borrower), 0 if workload.gang else self._trials[workload]
        # A gang's later pods go by the leave that its first has had.
        may_try = trials.bit_count() < record.trials and self._may_try(pod, record)
        may_try |= bool(workload.gang and self.placed and _same_gang(self.placed[-1][0].workload, workload))
        choice = (
            at_hand | holdings.available(borrower) if may_try else at_hand & holdings.brought_for[workload]
        )
        if not (choice := fitting & choice & ~trials):
            return Prospect.BLOCKED if may_try and not trials else Prospect.BACKING_OFF
        tried = set_of(self._numbers[name] for name in record.tried if name in self._numbers)
        choice = choice & at_hand & holdings.brought_for[workload] or choice & ~tried or choice
        choice = self._topology.likeliest(workload, choice)
        if not choice & at_hand and record.trials == 1:
            self._spent[self._snapshot.members[borrower].group] += 1
        number = last(choice & at_hand) if choice & at_hand else holdings.pick(borrower, choice)
        self._trials[workload] |= 1 << number
        return number

    def _may_try(self, pod: Demand, record: Record) -> bool:
        """One whose last trial succeeded needs no budget. A blind guess gives way to one that has a hint."""
        kept_back = min(record.failures + (not pod.workload.terms), _MOST_KEPT_BACK)
        left = BUDGET - self._spent[self._snapshot.members[pod.borrower].group]
        return not record.backing_off and (record.trials > 1 or left >= 1 + kept_back)

    def _reserve(self, pod: Demand, number: int, *, count: int) -> None:
        self._fit.reserve(number, pod.workload, count)
        self._topology.reserve(number, pod.workload, count)


def _same_gang(one: Workload, other: Workload) -> bool:
    return (one.namespace, one.gang) == (other.namespace, other.gang)
