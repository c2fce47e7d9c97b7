"""What the loan planner answers: the loans, the returns, and each pod's prospect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from msgspec import Struct

from maintainer import EnqueueReason, Move
from shuffler.planning.loans.snapshot import Demand


class Prospect(Enum):
    AT_HOME = auto()  # It fits a node that its scheduler has had for a while.
    UP_TO_SCHEDULER = auto()  # It fits only such nodes, and they are no use to keep for it.
    LOAN = auto()  # A node is to be brought for it or for its gang, or has just been.
    BLOCKED = auto()  # It fits only nodes that cannot be lent just now.
    BACKING_OFF = auto()  # Loans for it have failed, or it waits to see how a trial ends.
    NO_ROOM = auto()  # Also if the room goes to pods that are ahead of it.
    GANG = auto()  # Another pod of its gang has no room.


class Verdict(Struct, frozen=True, gc=False):
    prospect: Prospect
    node: str = ""  # With AT_HOME and LOAN.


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
