"""The loans that the nodes show, and those that the leader is making or has yet to judge."""

import math
from dataclasses import dataclass, field

from msgspec import Struct

from maintainer import Ledger
from shuffler.api.loan import Loan
from shuffler.api.objects import Node
from shuffler.api.scheduling import Workload
from shuffler.planning.loans.plan import PlannedLoan
from shuffler.planning.loans.rules import loan_stands
from shuffler.planning.rules import States
from shuffler.runtime.timing import WallClock, now


class StoredLoan(Struct, frozen=True, gc=False):
    """With its times on our own clock. A wrong `until` cannot make it longer than a new loan."""

    loan: Loan
    began_at: float
    due_at: float


@dataclass(slots=True)
class Arrival:
    """A node that was brought for pods. A retry cannot be seen, so it is judged after a sweep."""

    borrower: str
    at: float
    workloads: list[Workload]
    on_budget: bool  # It is a trial that counts against its group's budget.
    served: set[Workload] = field(default_factory=set)


class Setback(Struct, frozen=True, gc=False):
    """A loan or a return of one node has been given up."""

    owner: str | None
    count: int
    until: float = -math.inf


class Loans:
    """Keeps the ledger's homes equal to those of the loans that stand."""

    def __init__(self, ledger: Ledger, states: States, duration: float, clock: WallClock) -> None:
        self._ledger, self._states = ledger, states
        self._duration, self._clock = duration, clock
        self.stored: dict[str, StoredLoan] = {}  # By node. Also those that do not stand.
        self._forgotten: set[str] = set()
        # Only on the leader, and all by node.
        self.planned: dict[str, PlannedLoan] = {}  # Each has a move.
        self.arrivals: dict[str, Arrival] = {}
        self.setbacks: dict[str, Setback] = {}

    def observe(self, name: str, node: Node | None) -> None:
        """Call once the ledger has the node's owner."""
        loan, before = Loan.of(node) if node else None, self.stored.get(name)
        if loan is None and before is None:
            return
        if loan is None:
            del self.stored[name]
            self._forgotten.discard(name)
        elif before is None or before.loan != loan:
            began, due = ((time - self._clock()).total_seconds() for time in (loan.since, loan.until))
            self.stored[name] = StoredLoan(loan, now() + min(began, 0), now() + min(due, self._duration))
            self._forgotten.discard(name)
        self.recheck(name)

    def recheck(self, name: str) -> None:
        """Call when a node's class or the schedulers have changed."""
        if name in self._ledger:
            home = self.stored[name].loan.home if name in self.stored else None
            stands = (
                home
                and name not in self._forgotten
                and loan_stands(home, self._ledger.group(name), self._states)
            )
            self._ledger.set_home(name, home if stands else None)

    def forget(self, name: str) -> None:
        """The node counts for its owner from now on."""
        if name in self.stored:
            self._forgotten.add(name)
            self.recheck(name)
