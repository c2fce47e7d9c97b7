"""How each workload has fared with its loans, and what failed trials have cost each group."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from shuffler.api.scheduling import Workload
from shuffler.planning.loans.planner import BUDGET
from shuffler.planning.loans.snapshot import Record
from shuffler.runtime.environment import Environment
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

_MOST_TRIALS = 32
_REFUND_EVERY = 20 * 60.0  # One failed trial, which is two moves.
_MOST_TRIED = 100
_NO_RECORD = Record()


@dataclass(frozen=True, slots=True)
class _Spent:
    amount: float = 0.0
    at: float = 0.0

    @property
    def left_over(self) -> float:
        return max(self.amount - (now() - self.at) / _REFUND_EVERY, 0)


class Records:
    """A new leader starts without any, which costs at most one more budget."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._records: dict[Workload, Record] = {}
        self._retry_at: dict[Workload, float] = {}
        self._failed_at: dict[Workload, float] = {}
        self._at_home_since: dict[Workload, float] = {}
        self._spent: dict[str, _Spent] = {}

    def __getitem__(self, workload: Workload) -> Record:
        return self._records.get(workload, _NO_RECORD)

    def current(self) -> dict[Workload, Record]:
        for workload in [each for each, at in self._retry_at.items() if at <= now()]:
            del self._retry_at[workload]
            self._update(workload, backing_off=False)
        return dict(self._records)

    def spent(self, group: str) -> float:
        return self._spent.get(group, _Spent()).left_over

    def charge(self, group: str) -> None:
        self._spent[group] = _Spent(min(self.spent(group) + 1, BUDGET), now())

    def succeeded(self, workload: Workload, node: str) -> None:
        """A pod of it has taken a node that was brought. The next trial is to be another node."""
        self._retry_at.pop(workload, None)
        trials = min(2 * self[workload].trials, _MOST_TRIALS)
        self._update(
            workload, trials=trials, failures=0, backing_off=False, tried=self._tried(workload, node)
        )

    def failed(self, workload: Workload, refused_on: str | None, brought_at: float) -> None:
        """Without `refused_on`, the room that was brought for it has gone to other pods.

        Nodes that were there before its last failure are part of that one.
        """
        if brought_at >= self._failed_at.get(workload, -math.inf):
            failures, self._failed_at[workload] = self[workload].failures + 1, now()
            self._retry_at[workload] = now() + self._environment.backoff(Failure.LOAN, failures)
            self._update(workload, failures=failures, backing_off=True)
        self._update(workload, trials=1)
        if refused_on:
            self.refused(workload, refused_on)

    def refused(self, workload: Workload, node: str) -> None:
        """Its scheduler has retried it, and passed over a node that it fits."""
        failures = max(self[workload].failures, 1)
        self._update(workload, refused=True, failures=failures, tried=self._tried(workload, node))

    def progressed(self, workload: Workload) -> None:
        self._at_home_since.pop(workload, None)
        if self[workload].passed_over:
            self._update(workload, passed_over=False)

    def passed_over(self, workload: Workload) -> None:
        self._update(workload, passed_over=True)

    def follow_at_home(self, sweeps: Mapping[Workload, float]) -> set[Workload]:
        """These have room at home. Returns those that have had it for their sweep, and no pod bound."""
        self._at_home_since = {each: self._at_home_since.get(each, now()) for each in sweeps}
        overdue = [each for each, since in self._at_home_since.items() if now() >= since + sweeps[each]]
        for workload in overdue:
            self._update(workload, refused=True)
        return set(overdue)

    def keep_only(self, workloads: Collection[Workload], groups: Collection[str]) -> None:
        self._records = {each: record for each, record in self._records.items() if each in workloads}
        self._retry_at = {each: at for each, at in self._retry_at.items() if each in workloads}
        self._failed_at = {each: at for each, at in self._failed_at.items() if each in workloads}
        self._spent = {group: spent for group, spent in self._spent.items() if group in groups}

    def _tried(self, workload: Workload, node: str) -> frozenset[str]:
        tried = self[workload].tried
        return (tried if len(tried) < _MOST_TRIED else frozenset()) | {node}

    def _update(self, workload: Workload, **fields: object) -> None:
        self._records[workload] = replace(self[workload], **fields)
