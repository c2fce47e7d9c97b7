"""The extension points, and what a plugin may answer at each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from shuffler.api.objects import Node, Scheduler


@dataclass(frozen=True, slots=True)
class LeaveAlone:
    """From `pre_filter`: the node keeps its owner, or stays without one."""

    reason: str


@dataclass(frozen=True, slots=True)
class Assign:
    """From `pre_filter`: the node belongs to this scheduler. No later plugin has a say in that."""

    scheduler: str
    reason: str


@dataclass(frozen=True, slots=True)
class Only:
    """From `pre_filter`: every other scheduler is refused, for this reason."""

    schedulers: Collection[str]
    reason: str


@dataclass(frozen=True, slots=True)
class Refuse:
    """From `filter`, `reserve` or `permit`."""

    reason: str


@dataclass(frozen=True, slots=True)
class Hold:
    """From `permit`: ask again every second, and deny the move `timeout` seconds after the first asking."""

    reason: str
    timeout: float = 30.0


@dataclass(frozen=True, slots=True)
class Override:
    """From an extender: use this in place of the plugin's answer."""

    result: object


@dataclass(frozen=True, slots=True)
class Reads:
    """From `reads`: all that the plugin looks at on a node. Nodes that agree on it share one decision."""

    labels: Collection[str] = ()
    annotations: Collection[str] = ()
    capacity: bool = False
    schedulable: bool = False


@dataclass(frozen=True, slots=True)
class Candidate:
    scheduler: Scheduler
    score: int


class Plugin(Protocol):
    """Every method is optional, so do not inherit from this. None and True both mean "no objection".

    `schedulers` holds every Scheduler that is not Draining, alive or not. Other points see live ones only.
    """

    def reads(self, schedulers: Mapping[str, Scheduler]) -> Reads | None: ...

    def pre_filter(
        self, node: Node, schedulers: Mapping[str, Scheduler]
    ) -> LeaveAlone | Assign | Only | None: ...

    def pool(self, node: Node) -> str | None: ...

    def filter(self, node: Node, scheduler: Scheduler) -> Refuse | bool | None: ...

    def post_filter(self, node: Node, refusals: Mapping[str, str]) -> None: ...

    def score(self, node: Node, scheduler: Scheduler) -> float: ...

    def select(self, node: Node, candidates: Sequence[Candidate]) -> Collection[str] | None: ...

    def reserve(self, node: Node, scheduler: Scheduler) -> Refuse | bool | None: ...

    def unreserve(self, node: Node, scheduler: Scheduler) -> None: ...

    def permit(self, node: Node, scheduler: Scheduler) -> Refuse | Hold | bool | None: ...

    def post_bind(self, node: Node, scheduler: Scheduler) -> None: ...


DECIDING_POINTS = ("pre_filter", "pool", "filter", "post_filter", "score", "select")
MOVE_POINTS = ("reserve", "unreserve", "permit", "post_bind")
