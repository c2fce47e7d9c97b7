"""The extension points, and what a plugin may answer at each."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from shuffler.api.objects import Node, Scheduler


class LeaveAlone(Struct, frozen=True):
    """From `pre_filter`: the node keeps its owner, or stays without one."""

    reason: str


class Assign(Struct, frozen=True):
    """From `pre_filter`: the node belongs to this scheduler. No later plugin has a say in that."""

    scheduler: str
    reason: str


class Only(Struct, frozen=True):
    """From `pre_filter`: every other scheduler is refused, for this reason."""

    schedulers: Collection[str]
    reason: str


class Refuse(Struct, frozen=True):
    """From `filter`, `reserve` or `permit`."""

    reason: str


class Hold(Struct, frozen=True):
    """From `permit`: ask again every second, and deny the move `timeout` seconds after the first asking."""

    reason: str
    timeout: float = 30.0


class Override(Struct, frozen=True):
    """From an extender: use this in place of the plugin's answer.

    An extender wraps one plugin or webhook. Its `before_POINT` gets the point's arguments, and can skip the
    plugin. Its `after_POINT` gets those and the result. It needs its own `reads` for decisions to be shared.
    """

    result: object


class Reads(Struct, frozen=True):
    """From `reads`: all that the plugin looks at on a node. Nodes that agree on it share one decision."""

    labels: Collection[str] = ()
    annotations: Collection[str] = ()
    capacity: bool = False
    schedulable: bool = False


class Candidate(Struct, frozen=True):
    scheduler: Scheduler
    score: int


class Plugin(Protocol):
    """Every method is optional, so do not inherit from this. None and True both mean "no objection".

    `schedulers` holds every Scheduler that is not Draining, alive or not. Other points see live ones only.
    No method may change its arguments, and an answer of a wrong type is a failure. A plain method that hangs
    cannot be stopped, so its node waits until it returns.

    Scores are scaled so that the highest is 100, and then weighted. Like a filter, `select` may cost
    fairness.

    `plan`, `explain` and dry runs never call the last four, which surround a move. After two denials, another
    scheduler or node is tried. `unreserve` is not called if the process stops first.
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
POINTS = DECIDING_POINTS + MOVE_POINTS
