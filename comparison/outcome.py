"""What a turn came to, and how the group's differs from one scheduler's."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from comparison.turn import Turn
from shuffler.sandbox.router import refusals
from testbed.judging import judge

_MOST_DELAY = 5.0
_MOST_TIMES_AS_LONG = 1.5  # For preemptors.


@dataclass(frozen=True)
class Outcome:
    """Pods are counted by workload, since one scheduler chooses at random among pods that are alike."""

    bound: Counter[str]  # In the end.
    pending: Counter[str]
    evicted: Counter[str]
    faults: list[str]  # What is wrong whatever the other side did.
    longest_wait: float
    refusals: int
    preempts: bool
    history: list[str] = field(repr=False)

    @classmethod
    def of(cls, turn: Turn, unrest: str | None = None, *, preempts: bool = False) -> Self:
        record = turn.record
        faults = [*judge.breaches(record), *judge.needless_preemptions(record), *filter(None, [unrest])]
        timed = (life for life in record.bound if life.pod.spec.priority or not preempts)
        return cls(
            bound=Counter(life.pod.workload for life in record.present if life.node),
            pending=Counter(life.pod.workload for life in record.pending),
            evicted=Counter(life.pod.workload for life in record.evicted),
            faults=[*map(str, faults)],
            longest_wait=max((life.wait for life in timed), default=0),
            refusals=refusals(turn.binds()),
            preempts=preempts,
            history=record.history(),
        )


def differences(one: Outcome, group: Outcome) -> list[str]:
    """Other than in speed."""
    evicts_alike = group.evicted <= one.evicted if one.preempts else group.evicted == one.evicted
    counts = (
        ("bound", one.bound, group.bound, one.bound == group.bound),
        ("left", one.pending, group.pending, one.pending == group.pending),
        ("evicted", one.evicted, group.evicted, evicts_alike),
    )
    return [
        *(f"under one, {fault}" for fault in one.faults),
        *group.faults,
        *(f"one {did} {dict(a)}, and the group {dict(b)}" for did, a, b, alike in counts if not alike),
    ]


def allowed_wait(one: float, *, preempts: bool) -> float:
    """The group's target, given the longest wait under one."""
    return one * _MOST_TIMES_AS_LONG if preempts else one + _MOST_DELAY
