"""Who may be binding pods to a node, and so has to stop before the node moves."""

from typing import NamedTuple

from maintainer import SchedulerState
from shuffler.api import keys
from shuffler.api.handoff import Handoff
from shuffler.api.objects import HandoffMode, Kind, Node, Scheduler
from shuffler.cache.state import ClusterState


class Parties(NamedTuple):
    """With neither, the move is one write."""

    owner: Scheduler | None = None
    group: str = ""  # One that the node leaves, and that has members to wait for.


def parties_to(state: ClusterState, node: Node, target: str) -> Parties:
    """An NMNode alone always moves at once: only Gödel uses those, and its binder settles conflicts."""
    if node.kind is not Kind.NODE or node.owner is None:
        return Parties()
    owner, handoff = live_scheduler(state, node.owner), Handoff.of(node)
    owners_group, targets_group = owner and owner.spec.group, state.schedulers[target].spec.group
    # Members go by the label. That is off while the node is Releasing, and may have yet to be written.
    for group in (handoff and handoff.group, node.labels.get(keys.GROUP), owners_group):
        if group and group != targets_group and members_to_wait_for(state, group):
            return Parties(owner, group)
    guarded = state.binder_leads and owners_group and owners_group == targets_group
    return Parties() if guarded else Parties(owner)


def live_scheduler(state: ClusterState, name: str) -> Scheduler | None:
    return None if state.states.get(name) is SchedulerState.INACTIVE else state.schedulers.get(name)


def members_to_wait_for(state: ClusterState, group: str) -> list[Scheduler]:
    members = (each for each in state.schedulers.values() if each.spec.group == group)
    live = (each for each in members if live_scheduler(state, each.name))
    return [each for each in live if each.handoff is not HandoffMode.IMMEDIATE]
