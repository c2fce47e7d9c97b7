"""Which member of a group gets a new pod."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

from msgspec import Struct

from shuffler.api.routing import DEFAULT_SCHEDULER, NewPod, Route, Rule


class Member(Struct, frozen=True, gc=False):
    name: str
    scheduler_name: str
    staying: bool = True  # It is neither leaving nor given up, although its heartbeat may be late.
    live: bool = True  # It is Active, and its Lease has not lapsed.


def route(
    pod: NewPod, group: str, members: Sequence[Member], nodes: Mapping[str | None, int], turn: int
) -> Route | None:
    """None if no member can take the pod.

    `members` has the first member first. `nodes` counts, by owner, the nodes that the pod's selectors allow,
    and holds no zeros. Only the last rule reads `turn`, so all replicas of the router agree on the others.
    """
    if group == DEFAULT_SCHEDULER and nodes and not any(each.name in nodes for each in members):
        return Route(DEFAULT_SCHEDULER, Rule.OUTSIDE)
    staying = [each for each in members if each.staying]
    if pod.claims_devices:
        rule, member = Rule.DEVICES, next(iter(staying), None)
    elif pod.key == group:  # So that a gang's pods without devices can join those with.
        rule, member = Rule.KEY, next(iter(staying), None)
    elif pod.key:
        rule, member = Rule.KEY, _by_hash(f"{pod.namespace}/{pod.key}", staying)
    elif pod.spans_nodes:
        rule, member = Rule.TOPOLOGY, _by_hash(pod.namespace, staying)
    else:
        rule, member = Rule.TURN, _in_turn(turn, members, nodes)
    return Route(member.scheduler_name, rule) if member else None


def _by_hash(key: str, members: Sequence[Member]) -> Member | None:
    """Rendezvous hashing: when a member comes or goes, only its own keys move."""
    start = blake2b(f"{key}\0".encode(), digest_size=8)

    def rank(member: Member) -> bytes:
        digest = start.copy()
        digest.update(member.name.encode())
        return digest.digest()

    return max(members, key=rank, default=None)


def _in_turn(turn: int, members: Sequence[Member], nodes: Mapping[str | None, int]) -> Member | None:
    live = [each for each in members if each.live]
    takers = [each for each in live if each.name in nodes] or live
    return takers[_deal(turn, [nodes.get(each.name, 1) for each in takers])] if takers else None


def _deal(turn: int, weights: Sequence[int]) -> int:
    """Whose turn it is. Each full round is exactly in proportion, and any part of a round nearly so.

    The first half of the weights takes a turn whenever its share of the turns so far reaches a whole number.
    Each half deals out its own turns in the same way.
    """
    if not (half := len(weights) // 2):
        return 0
    share, total = sum(weights[:half]), sum(weights)
    taken = turn * share // total
    if (turn + 1) * share // total > taken:
        return _deal(taken, weights[:half])
    return half + _deal(turn - taken, weights[half:])
