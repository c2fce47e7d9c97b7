"""The partitions in figures, as both the metrics and `shuffler status` show them."""

import heapq
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from maintainer import SchedulerState
from shuffler.partitions.moves import Rejection
from shuffler.reporting.groups import GroupSummary

_MOST_NAMED = 10


@dataclass(frozen=True, slots=True)
class Partition:
    name: str
    state: SchedulerState
    nodes: int
    target: int
    registered: bool  # False: nodes name this owner, but there is no such Scheduler.
    description: str = ""


@dataclass(frozen=True, slots=True)
class Summary:
    partitions: list[Partition]
    unowned: int  # Nodes with no owner, or an Inactive one.
    imbalance: int  # Moves still to make.
    balanced: bool = True  # No plan is being carried out, or waits to be.
    unplaceable: int = 0  # Nodes that no Active scheduler may take.
    waiting_for_plugins: bool = False  # The last exact plan had to leave nodes out, and will be made again.
    paused: bool = False
    causes: Mapping[str, str] = field(default_factory=dict)  # Of each partition's last move in this term.
    moved_at: Mapping[str, datetime] = field(default_factory=dict)  # When that was.
    rebalance: str | None = None  # The cause of an exact plan that waits, or is being carried out.
    rejections: str | None = None  # The nodes that cannot be written, and why.
    refusal: str | None = None  # Why no exact plan can be made.
    groups: GroupSummary = field(default_factory=GroupSummary)
    leaving: frozenset[str] = frozenset()  # Schedulers at weight 0 or being deleted, in whatever state.


def describe_rejections(rejections: Mapping[str, Rejection]) -> str | None:
    if not (names := heapq.nsmallest(_MOST_NAMED, rejections)):
        return None
    more = f" and {len(rejections) - len(names)} more" if len(rejections) > len(names) else ""
    answer = rejections[names[0]].answer
    return f"Writes to {', '.join(names)}{more} keep being rejected, and are retried: {answer}"


def summarize(
    states: Mapping[str, SchedulerState],
    schedulers: Container[str],
    sizes: Mapping[str | None, int],
    targets: Mapping[str, int] | None,
    imbalance: int,
    describe: Callable[[str], str] = str,
) -> Summary:
    partitions = [
        Partition(
            name,
            state,
            sizes.get(name, 0),
            (sizes if targets is None else targets).get(name, 0),
            name in schedulers,
            describe(name),
        )
        for name, state in sorted(states.items())
        if name in schedulers or name in sizes
    ]
    orphans = sum(p.nodes for p in partitions if p.state is SchedulerState.INACTIVE)
    return Summary(partitions, sizes.get(None, 0) + orphans, imbalance)
