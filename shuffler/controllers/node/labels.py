"""The label by which a stock scheduler is confined to its partition."""

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.cluster.state import ClusterState


def label_for(state: ClusterState, node: Node, owner: str | None) -> str | None:
    """While an owner's spec is not known, a label that names it stays."""
    present, scheduler = node.labels.get(keys.LABEL), state.schedulers.get(owner or "")
    if node.kind is not Kind.NODE:
        return present
    if scheduler and not scheduler.invalid:
        return owner if scheduler.spec.label_nodes else None
    return present if present == owner and state.states.get(owner or "") is SchedulerState.UNKNOWN else None


def wanted_label(state: ClusterState, node: Node) -> str | None:
    return None if state.moves[node.name].releasing else label_for(state, node, node.owner)


def mislabelled(state: ClusterState, node: Node) -> bool:
    return node.labels.get(keys.LABEL) != wanted_label(state, node)
