"""What the kubelet would reject, and the room that is held for a pod.

The kubelet has the last word here, so a rival counts however long it has been on the node.
"""

from collections.abc import Iterable, Sequence

from shuffler.admission.binder.rules.attempt import Attempt, named
from shuffler.admission.binder.rules.topology import keeps_away
from shuffler.admission.binder.rules.volumes import held_volume
from shuffler.api.binding import Pod, Result, Verdict
from shuffler.api.scheduling import ANY_ADDRESS, HostPort


def requests(attempt: Attempt) -> Verdict | None:
    for resource in _short(attempt):
        users = (each for each in attempt.neighbours() if _requested([each], resource))
        if rival := next(filter(attempt.is_rival, users), None):
            return Verdict(Result.REQUESTS, f"{named(rival)} has taken the {resource} on {attempt.node.name}")
    return None


def ports(attempt: Attempt) -> Verdict | None:
    for other in attempt.neighbours() if attempt.needs.ports else ():
        if (port := _shared_port(attempt, other)) and attempt.is_rival(other):
            return Verdict(Result.PORTS, f"{named(other)} has taken the {port} on {attempt.node.name}")
    return None


def holds(attempt: Attempt) -> Verdict | None:
    """As kube-scheduler treats its nominated pods: as present, unless their priority is lower."""
    pod, node = attempt.pod, attempt.node
    holders = attempt.ledger.holders(node.name, attempt.time)
    if not holders or pod.nominated_node == node.name or any(each.uid == pod.uid for each in holders):
        return None  # Between two that hold the same room, the first bind wins.
    holders = [each for each in holders if each.needs and each.needs.priority >= attempt.needs.priority]
    short = _short(attempt, holders)
    for rival in filter(attempt.is_rival, holders):
        resource = next((each for each in short if _requested([rival], each)), None)
        what = resource or _shared_port(attempt, rival) or held_volume(attempt, holders, rival)
        if (
            what
            or keeps_away(attempt.ledger, rival, node, pod, node)
            or keeps_away(attempt.ledger, pod, node, rival, node)
        ):
            return Verdict(Result.HELD, f"the {what or 'room'} on {node.name} is held for {named(rival)}")
    return None


def _short(attempt: Attempt, holders: Sequence[Pod] = ()) -> list[str]:
    """The resources of which too little is left.

    If the pod asks for more than the node has in all, no rival is to blame. That is also how an extended
    resource is passed over that the node does not list, as the kubelet does.
    """
    room, allocatable = attempt.ledger.room(attempt.node.name), attempt.node.allocatable
    coming = [*holders, *(each.pod for uid, each in room.reserved.items() if uid != attempt.pod.uid)]
    short = []
    for resource, amount in attempt.needs.requests:
        taken = room.requested.get(resource, 0) + _requested(coming, resource)
        if amount <= allocatable.get(resource, 0) < taken + amount:
            short.append(resource)
    return short


def _requested(pods: Iterable[Pod], resource: str) -> int:
    return sum(amount for pod in pods if pod.needs for name, amount in pod.needs.requests if name == resource)


def _shared_port(attempt: Attempt, other: Pod) -> str | None:
    for theirs in other.needs.ports if other.needs else ():
        if any(_collide(ours, theirs) for ours in attempt.needs.ports):
            return f"host port {theirs.port}/{theirs.protocol}"
    return None


def _collide(one: HostPort, other: HostPort) -> bool:
    same_address = one.address == other.address or ANY_ADDRESS in (one.address, other.address)
    return same_address and (one.port, one.protocol) == (other.port, other.protocol)
