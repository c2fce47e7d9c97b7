"""Which member of a group gets a new pod."""

from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum, StrEnum, auto
from hashlib import blake2b

from msgspec import Struct

from shuffler.admission.router.workloads import threshold
from shuffler.admission.values import PORTS_KEY, NewPod, Tie
from shuffler.api.groups import Rollout
from shuffler.api.pods import DEFAULT_SCHEDULER, Rule


class Member(Struct, frozen=True, gc=False):
    name: str
    scheduler_name: str
    staying: bool = True  # It is neither leaving nor given up, although its heartbeat may be late.
    live: bool = True  # It is Active, and its Lease has not lapsed.


class Served(IntEnum):
    """When a live member last served a scheduler name."""

    NOW = auto()
    LATELY = auto()  # Within the scheduler timeout.
    LONG_AGO = auto()


class Group(Struct, frozen=True):
    name: str
    members: Sequence[Member]  # The first member first.
    names: Mapping[str, Served]  # Those under which its pods may wait.
    rollout: Rollout = Rollout()


class Situation(Struct, frozen=True):
    """What the cluster means to one pod."""

    nodes: Mapping[str, int] = {}  # Those that its selectors allow, by owner. It holds no zeros.
    waiting: Mapping[str, int] = {}  # The pods with its key, by scheduler name.
    has_devices: bool = False  # The cluster has a DeviceClass.
    must_preempt: bool = False  # Or may have to.
    turn: int = 0
    with_devices: Mapping[str, int] = {}  # The waiting pods that went by that rule, by scheduler name.
    namespace: Mapping[str, str] | None = None  # Its labels, if they are known.
    must_wait: bool = False  # For room.
    backlogs: Mapping[str, int] = {}  # The pods that wait, by scheduler name.


class Route(Struct, frozen=True, gc=False):
    scheduler_name: str
    rule: Rule


class Skip(StrEnum):
    """Why a pod is admitted unchanged."""

    UNREADABLE = "unreadable"
    EXEMPT = "exempt"
    NOT_READY = "not_ready"
    NO_GROUP = "no_group"
    NO_MEMBER = "no_member"


# A split gang never runs, so it waits for its member. The binder guards a topology, so that need not.
_PATIENCE = {
    Tie.POD_GROUP: Served.LONG_AGO,
    Tie.GANG: Served.LONG_AGO,
    Tie.ROUTE_KEY: Served.LATELY,
    Tie.TOPOLOGY: Served.NOW,
}
# Every member with a backlog races for each slot that is freed, so few should have one. But if much room is
# freed at once, one member must bind all of its own.
_LONGEST_BACKLOG = 256


def route(pod: NewPod, group: Group, situation: Situation) -> Route | None:
    """None if no member can take the pod. Replicas that see the same agree on all but the last rule."""
    nodes, key, waiting = situation.nodes, pod.key, situation.waiting
    if group.name == DEFAULT_SCHEDULER and (stays := _why_it_stays(pod, group, situation)):
        return Route(DEFAULT_SCHEDULER, stays)
    if group.rollout.partial:  # Another workload with the same topology rule may have been left out.
        waiting = {name: count for name, count in waiting.items() if name != DEFAULT_SCHEDULER}
    live = [each for each in group.members if each.live]
    first = next((each.scheduler_name for each in group.members if each.staying), None)
    for_preemptors = live[0].scheduler_name if live else None
    if pod.claims_devices:
        rule, name = Rule.DEVICES, first
    elif key:
        rule = Rule.TOPOLOGY if key.tie is Tie.TOPOLOGY else Rule.KEY
        name = _followed(key.text, _PATIENCE[key.tie], group, waiting)
        if not name and _is_beside_devices(pod, group, situation):
            name = first
        elif not name and key.tie is Tie.TOPOLOGY and situation.must_preempt:
            name = for_preemptors
        elif not name:
            names = {each.name: each.scheduler_name for each in live}
            name = names.get(_by_hash(key.text, names))
    elif situation.must_preempt:
        rule, name = Rule.PREEMPTOR, for_preemptors
    elif situation.must_wait and (name := _with_short_backlog(live, situation.backlogs)):
        rule = Rule.FULL
    else:
        rule, name = Rule.TURN, _in_turn(situation.turn, live, nodes)
    return Route(name, rule) if name else None


def _why_it_stays(pod: NewPod, group: Group, situation: Situation) -> Rule | None:
    """With the cluster's own scheduler. Pods that wait keep their like with them when the rollout changes."""
    nodes, key, rollout = situation.nodes, pod.key, group.rollout
    if nodes and not any(each.name in nodes for each in group.members):
        return Rule.OUTSIDE
    beside_devices = _is_beside_devices(pod, group, situation)
    tie = key if key and key.tie is not Tie.TOPOLOGY else None
    if tie and (beside_devices or not pod.claims_devices):
        name = _followed(tie.text, _PATIENCE[tie.tie], group, situation.waiting)
        if name == DEFAULT_SCHEDULER:
            return Rule.DEVICES if pod.claims_devices else Rule.KEY
        if name:
            return None
    # The cluster's own scheduler gets some of these in any case, and the binder cannot settle their races.
    if beside_devices or pod.claims_devices:
        name = _followed("", Served.NOW, group, situation.with_devices)
        return Rule.DEVICES if (name == DEFAULT_SCHEDULER if name else rollout.partial) else None
    if not rollout.partial:
        return None
    if not all(situation.namespace and each.matches(situation.namespace) for each in rollout.namespaces):
        return Rule.NAMESPACE
    if threshold(tie.text if tie else pod.workload) > rollout.percent:
        return Rule.PERCENT
    return Rule.PORTS if key == PORTS_KEY else None


def _is_beside_devices(pod: NewPod, group: Group, situation: Situation) -> bool:
    """Any pod of a gang that is yet to come may claim devices. A route key can ask for the same."""
    if not (key := pod.key):
        return False
    may_claim = key.tie is Tie.POD_GROUP or (key.tie is Tie.GANG and situation.has_devices)
    return may_claim or key.text == f"{pod.namespace}/{group.name}"


def _followed(key: str, patience: Served, group: Group, waiting: Mapping[str, int]) -> str:
    """The name under which most pods with the key wait, if any."""
    counts = {name: n for name, n in waiting.items() if name in group.names and group.names[name] <= patience}
    most = max(counts.values(), default=0)
    return _by_hash(key, [name for name, count in counts.items() if count == most])


def _by_hash(key: str, names: Collection[str]) -> str:
    """Rendezvous hashing: when a name comes or goes, only its own keys move."""
    start = blake2b(f"{key}\0".encode(), digest_size=8)

    def rank(name: str) -> bytes:
        digest = start.copy()
        digest.update(name.encode())
        return digest.digest()

    return max(names, key=rank, default="")


def _with_short_backlog(live: Sequence[Member], backlogs: Mapping[str, int]) -> str | None:
    names = (each.scheduler_name for each in live)
    return next((name for name in names if backlogs.get(name, 0) < _LONGEST_BACKLOG), None)


def _in_turn(turn: int, live: Sequence[Member], nodes: Mapping[str, int]) -> str | None:
    takers = [each for each in live if each.name in nodes] or live
    return (
        takers[_deal(turn, [nodes.get(each.name, 1) for each in takers])].scheduler_name if takers else None
    )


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
