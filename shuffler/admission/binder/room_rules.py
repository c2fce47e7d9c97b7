"""What the kubelet would reject. It has the last word, so a rival counts however long it has been there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from shuffler.admission.binder.attempt import Attempt, named
from shuffler.admission.binder.verdict import Result, Verdict
from shuffler.admission.values import ANY_ADDRESS, Pod


def requests(attempt: Attempt) -> Verdict | None:
    for resource in short(attempt):
        users = (each for each in attempt.neighbours() if requested([each], resource))
        if rival := next(filter(attempt.is_rival, users), None):
            return Verdict(Result.REQUESTS, f"{named(rival)} has taken the {resource} on {attempt.node.name}")
    return None


def ports(attempt: Attempt) -> Verdict | None:
    for other in attempt.neighbours() if attempt.needs.ports else ():
        if (
            other.needs
            and other.needs.ports
            and attempt.is_rival(other)
            and (port := shared_port(attempt, other))
        ):
            return Verdict(Result.PORTS, f"{named(other)} has taken the {port} on {attempt.node.name}")
    return None


def short(attempt: Attempt, holders: Sequence[Pod] = ()) -> list[str]:
    """The resources of which too little is left.

    If the pod asks for more than the node has in all, no rival is to blame. That is also how an extended
    resource is passed over that the node does not list, as the kubelet does.
    """
    room, allocatable = attempt.ledger.room(attempt.node.name), attempt.node.allocatable
    coming = [*holders, *(each.pod for uid, each in room.reserved.items() if uid != attempt.pod.uid)]
    lacking = []
    for resource, amount in attempt.needs.requests:
        taken = room.requested.get(resource, 0) + requested(coming, resource)
        if amount <= allocatable.get(resource, 0) < taken + amount:
            lacking.append(resource)
    return lacking


def requested(pods: Iterable[Pod], resource: str) -> int:
    return sum(amount for pod in pods if pod.needs for name, amount in pod.needs.requests if name == resource)


def shared_port(attempt: Attempt, other: Pod) -> str | None:
    addresses = defaultdict[tuple[int, str], set[str]](set)
    for ours in attempt.needs.ports:
        addresses[ours.port, ours.protocol].add(ours.address)
    for theirs in other.needs.ports if other.needs else ():
        taken = addresses.get((theirs.port, theirs.protocol))
        if taken and (theirs.address == ANY_ADDRESS or taken & {theirs.address, ANY_ADDRESS}):
            return f"host port {theirs.port}/{theirs.protocol}"
    return None
