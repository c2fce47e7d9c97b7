"""What the loan planner would make of a surveyed cluster. It knows nothing of the leader's past trials."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from maintainer import Ledger
from shuffler.api.handoff import Handoff
from shuffler.api.loan import Loan
from shuffler.api.objects import Scheduler
from shuffler.cluster.lending import Lending
from shuffler.cluster.loans import Loans
from shuffler.cluster.pods import Pods
from shuffler.inspection.survey import Survey
from shuffler.planning.loans.plan import LoanPlan, PlannedLoan
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Snapshot
from shuffler.planning.rules import States
from shuffler.runtime.timing import wall_clock


class LoanRow(Struct, frozen=True):
    node: str
    home: str
    borrower: str | None
    pod: str
    until: datetime

    @classmethod
    def of(cls, node: str, owner: str | None, loan: Loan) -> Self:
        return cls(node, loan.home, owner, loan.pod, loan.until)


@dataclass(frozen=True)
class LoanForecast:
    lending: Lending
    snapshot: Snapshot
    plan: LoanPlan


async def forecast_loans(
    found: Survey, pods: Pods, ledger: Ledger, states: States, *, as_one_group: bool = False
) -> LoanForecast:
    """`ledger` has the nodes' classes and homes. `as_one_group` imagines that all schedulers are in one."""
    schedulers = _in_one_group(found.schedulers) if as_one_group else found.schedulers
    loans = Loans(ledger, states, math.inf, wall_clock)
    for name, machine in found.nodes.items():
        if name in ledger.homes:
            loans.observe(name, machine.primary)
        if (handoff := Handoff.of(machine.primary)) and handoff.pod in pods.pending:
            loans.planned[name] = PlannedLoan(handoff.target, [pods.demand(handoff.pod, handoff.target)])
    lending = Lending(ledger, schedulers, states, pods, loans)
    await lending.gather()
    snapshot = await lending.snapshot()
    return LoanForecast(lending, snapshot, await asyncio.to_thread(plan_loans, snapshot))


def _in_one_group(schedulers: Mapping[str, Scheduler]) -> dict[str, Scheduler]:
    return {name: replace(each, spec=replace(each.spec, group="(all)")) for name, each in schedulers.items()}
