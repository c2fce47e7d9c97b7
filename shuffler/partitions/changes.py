"""All that the partitions tell their subscribers, once they have followed the cache.

A handler that reads the partitions subscribes to these. At a change of the cache they may still be behind.
"""

from msgspec import Struct

from maintainer import EnqueueReason, Move
from shuffler.api.handoff import Outcome
from shuffler.api.objects import Node
from shuffler.partitions.planning.plan import Plan


class MoveChanged(Struct, frozen=True):
    """A node's objects, class or move have changed, or it has come or gone."""

    name: str


class RebalanceChanged(Struct, frozen=True):
    """The pending moves await a new plan, or the plugins keep that waiting no longer."""


# The rest are records of what has been done, which the state no longer shows.


class NodePlaced(Struct, frozen=True):
    """One node has been given a move, without a plan."""


class MovesPlanned(Struct, frozen=True):
    plan: Plan


class Planned(Struct, frozen=True):
    plan: Plan | None  # None if a change has made it worthless.
    seconds: float


class Moved(Struct, frozen=True):
    before: Node
    move: Move


class WriteEnded(Struct, frozen=True):
    reason: EnqueueReason
    result: str  # success, conflict or error


class HandoffEnded(Struct, frozen=True):
    outcome: Outcome
