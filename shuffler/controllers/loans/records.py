"""How each workload has fared with its loans, and what failed trials have cost each group.

A workload is the pods of one controller, or the bare pods of one namespace, that ask for the same. If new
workloads fail more often than the budget is refunded, those that have failed before get no more trials.
The records are in memory only, so a new leader knows nothing of past trials.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from shuffler.api.scheduling import Workload
from shuffler.planning.loans.snapshot import NO_RECORD, Record
from shuffler.planning.loans.trials import BUDGET
from shuffler.runtime.environment import Environment
from shuffler.runtime.retry import Failure
from shuffler.runtime.timing import now

_MOST_TRIALS = 32
_REFUND_EVERY = 20 * 60.0  # One failed trial, which is two moves.
_MOST_TRIED = 100
# Of workloads that have no pending pod. A controller may replace a hopeless pod at any time.
_MEMORY = 3600.0
_MOST_REMEMBERED = 1000


@dataclass(slots=True)
class _History:
    pending_at: float
    record: Record = NO_RECORD
    retry_at: float = -math.inf
    failed_at: float = -math.inf
    placed_at: float = -math.inf


class Records:
    """A new leader starts without any, which costs at most one more budget."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._histories: dict[Workload, _History] = {}
        self._at_home_since: dict[Workload, float] = {}
        self._gang_sizes: dict[str, int] = {}  # The most pods that each has had waiting.
        self._refunded_at: dict[str, float] = {}  # When each group's budget will be whole again.

    def __getitem__(self, workload: Workload) -> Record:
        return history.record if (history := self._histories.get(workload)) else NO_RECORD

    def current(self) -> dict[Workload, Record]:
        time = now()
        for workload, history in self._histories.items():
            if history.record.backing_off and history.retry_at <= time:
                self._update(workload, backing_off=False)
        return {workload: history.record for workload, history in self._histories.items()}

    def placed_since(self, workload: Workload, time: float) -> bool:
        return workload in self._histories and self._histories[workload].placed_at >= time

    def spent(self, group: str) -> float:
        return max(self._refunded_at.get(group, -math.inf) - now(), 0) / _REFUND_EVERY

    def charge(self, group: str) -> None:
        self._refunded_at[group] = now() + min(self.spent(group) + 1, BUDGET) * _REFUND_EVERY

    def placed(self, workload: Workload, *, on_trial_node: bool) -> None:
        """A pod of it has got a node. If that was not brought for pods, our count was right after all."""
        self._at_home_since.pop(workload, None)
        self._history(workload).placed_at = now()
        self._update(workload, passed_over=False, refused=self[workload].refused and on_trial_node)

    def succeeded(self, workload: Workload, node: str) -> None:
        """A pod of it has taken a node that was brought. The next trial is to be another node."""
        trials, tried = min(2 * self[workload].trials, _MOST_TRIALS), self._tried(workload, node)
        self._update(workload, trials=trials, failures=0, backing_off=False, tried=tried)

    def failed(self, workload: Workload, refused_on: str | None, brought_at: float) -> None:
        """Without `refused_on`, the room that was brought for it has gone to other pods.

        Nodes that were there before its last failure are part of that one.
        """
        history = self._history(workload)
        if brought_at >= history.failed_at:
            failures, history.failed_at = history.record.failures + 1, now()
            history.retry_at = now() + self._environment.backoff(Failure.LOAN, failures)
            self._update(workload, failures=failures, backing_off=True)
        elif workload.gang and refused_on:  # One leave has cost it many nodes, which no budget could cover.
            history.retry_at += _REFUND_EVERY
        self._update(workload, trials=1)
        if refused_on:
            self.refused(workload, refused_on)

    def refused(self, workload: Workload, node: str) -> None:
        """Its scheduler has retried it, and passed over a node that it fits."""
        failures = max(self[workload].failures, 1)
        self._update(workload, refused=True, failures=failures, tried=self._tried(workload, node))

    def passed_over(self, workload: Workload) -> None:
        self._update(workload, passed_over=True)

    def follow_at_home(self, sweeps: Mapping[Workload, float]) -> set[Workload]:
        """These have room at home. Returns those that have had it for their sweep, and no pod bound."""
        self._at_home_since = {each: self._at_home_since.get(each, now()) for each in sweeps}
        overdue = [each for each, since in self._at_home_since.items() if now() >= since + sweeps[each]]
        for workload in overdue:
            del self._at_home_since[workload]
            self._update(workload, refused=True)
        return set(overdue)

    def follow_pending(self, pods: Mapping[Workload, int], groups: Collection[str]) -> None:
        """A gang that has grown may only have lacked its quorum, so it starts afresh."""
        time, sizes = now(), Counter[str]()
        for workload, count in pods.items():
            sizes[workload.gang] += count
        for workload in pods:
            if workload.gang and sizes[workload.gang] > self._gang_sizes.get(workload.gang, 0):
                self._histories.pop(workload, None)
                self._at_home_since.pop(workload, None)
            elif workload in self._histories:
                self._histories[workload].pending_at = time
        idle = [each for each, history in self._histories.items() if history.pending_at < time]
        idle.sort(key=lambda each: -self._histories[each].pending_at)
        for rank, workload in enumerate(idle):
            if rank >= _MOST_REMEMBERED or self._histories[workload].pending_at < time - _MEMORY:
                del self._histories[workload]
        gangs = (each.gang for each in (*pods, *self._histories) if each.gang)
        self._gang_sizes = {gang: max(sizes[gang], self._gang_sizes.get(gang, 0)) for gang in gangs}
        self._refunded_at = {group: at for group, at in self._refunded_at.items() if group in groups}

    def _tried(self, workload: Workload, node: str) -> frozenset[str]:
        tried = self[workload].tried
        return (tried if len(tried) < _MOST_TRIED else frozenset()) | {node}

    def _history(self, workload: Workload) -> _History:
        if workload not in self._histories:
            self._histories[workload] = _History(now())
        return self._histories[workload]

    def _update(self, workload: Workload, **fields: object) -> None:
        history = self._history(workload)
        history.record = replace(history.record, **fields)
