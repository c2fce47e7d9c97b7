"""The labels by which a stock scheduler finds its partition, and a member its group's nodes."""

from typing import NamedTuple, Self

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.api.handoff import Handoff, Phase
from shuffler.api.objects import Kind, Node
from shuffler.cache.state import ClusterState


class Labels(NamedTuple):
    """The values of `keys.LABELS`. None: that label is absent."""

    scheduler: str | None = None
    group: str | None = None

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node.labels.get(keys.LABEL), node.labels.get(keys.GROUP))

    def patch_for(self, node: Node) -> dict[str, str | None]:
        return {key: new for key, new in zip(keys.LABELS, self, strict=True) if node.labels.get(key) != new}


def labels_for(state: ClusterState, node: Node, owner: str | None) -> Labels:
    """What a node shows while it is in that owner's service."""
    if node.kind is not Kind.NODE:
        return Labels.of(node)
    if owner is None:
        return Labels()
    return Labels(_scheduler_label(state, node, owner), _group_label(state, node, owner))


def labels_during(state: ClusterState, node: Node, handoff: Handoff | None) -> Labels:
    labels = labels_for(state, node, node.owner)
    if handoff is None or handoff.phase is Phase.OFFERED:
        return labels
    return Labels() if handoff.group else Labels(group=labels.group)


def mislabelled(state: ClusterState, node: Node, handoff: Handoff | None) -> bool:
    return Labels.of(node) != labels_during(state, node, handoff)


def _scheduler_label(state: ClusterState, node: Node, owner: str) -> str | None:
    """While an owner's spec is not known, a label that names it stays."""
    scheduler = state.schedulers.get(owner)
    if scheduler and not scheduler.invalid:
        return owner if scheduler.spec.label_nodes else None
    stays = node.labels.get(keys.LABEL) == owner and state.states.get(owner) is SchedulerState.UNKNOWN
    return owner if stays else None


def _group_label(state: ClusterState, node: Node, owner: str) -> str | None:
    """If the owner is deleted or unreadable, the other members keep the node until it moves."""
    scheduler = state.schedulers.get(owner)
    if scheduler and (scheduler.spec.group or not scheduler.problem):
        return scheduler.spec.group
    handoff = Handoff.of(node)
    group = handoff.group if handoff and handoff.group else node.labels.get(keys.GROUP)
    may_return = state.states.get(owner) is SchedulerState.UNKNOWN  # As when all members are deleted at once.
    return group if may_return or any(s.spec.group == group for s in state.schedulers.values()) else None
