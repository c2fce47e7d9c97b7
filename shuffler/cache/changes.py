"""All that `ClusterState` tells its subscribers. A change says what to look at; the state says how it is."""

from msgspec import Struct

from maintainer import EnqueueReason, Move, Transition
from shuffler.api.handoff import Outcome
from shuffler.api.objects import Node
from shuffler.api.pods import PodSummary
from shuffler.partitions.planning.plan import Plan


class Change(Struct, frozen=True):
    """Subscriptions are to the exact type."""


class NodeNews(Change, frozen=True):
    name: str


# From the watches


class NodeChanged(NodeNews, frozen=True):
    """A watch or a reply has shown a node's Node, NMNode or CNR, or that one is gone."""

    off_plan: bool  # It has come, gone or changed hands in a way that no plan or placement foresaw.


class NodeUpdated(Change, frozen=True):
    """A watch has shown a write that no reply had. It comes before its `NodeChanged`."""

    old: Node
    new: Node
    destination: str | None  # The owner that the node was to have.


class SchedulersChanged(Change, frozen=True):
    transitions: list[Transition]  # Empty if something other than a state has changed.


class WatchChanged(Change, frozen=True):
    """A watch has failed or recovered, or lists again."""


class Synced(Change, frozen=True):
    """Every kind has been listed, for the first time."""


class PolicyChanged(Change, frozen=True):
    """Another policy is in force."""


class PolicyRead(Change, frozen=True):
    """The file has changed. If it is bad, `ClusterState.refused_reload` says why."""


class BinderChanged(Change, frozen=True):
    """A binder leads, or no longer."""


class PodWatchChanged(Change, frozen=True):
    """Pods are watched, or no longer, or `Pods.current` or `Pods.problem` has changed."""


class PendingChanged(Change, frozen=True):
    """`Pods.waits` has changed."""


class PodCreated(Change, frozen=True):
    """The watch has shown a new pod that has no node."""

    pod: PodSummary


class PodBound(Change, frozen=True):
    """A pod that was seen pending is bound."""

    scheduler_name: str
    waited: float  # Since its creation, or the lifting of its last gate.


# From the controllers


class TermChanged(Change, frozen=True):
    was_leading: bool


class PauseChanged(Change, frozen=True):
    """A pause has begun, changed or ended."""


class LeaseChanged(Change, frozen=True):
    """The leader Lease has come or gone, or has other annotations."""


class NodeClassChanged(NodeNews, frozen=True):
    """A node has another pool, or other possible owners."""


class PluginsAnswered(Change, frozen=True):
    """Plans need wait for the plugins no longer."""

    recovered: bool  # One that had failed has got through the frozen nodes.


class MoveChanged(NodeNews, frozen=True):
    """A node's `MoveRecord` has news."""


class MoveAbandoned(Change, frozen=True):
    """A move for fairness will not be made, so another node should move in its place."""

    cause: str


class NodePlaced(Change, frozen=True):
    """One node has been given a move, without a plan."""


class MovesPlanned(Change, frozen=True):
    review: Plan


class ReviewOverdue(Change, frozen=True):
    """The nodes that `RebalanceStatus.exempt` covers are to wait no longer."""


class Reviewed(Change, frozen=True):
    review: Plan | None  # None if a change has made it worthless.
    seconds: float


class Moved(Change, frozen=True):
    before: Node
    move: Move


class WriteEnded(Change, frozen=True):
    reason: EnqueueReason
    result: str  # success, conflict or error


class HandoffEnded(Change, frozen=True):
    outcome: Outcome


# After any of these, pending moves may be wrong, and nothing is written until they have been reviewed.
INVALIDATING = (SchedulersChanged, WatchChanged, Synced, PolicyChanged, TermChanged, PauseChanged)
