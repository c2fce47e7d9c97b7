"""Finds in a record what no scheduler should have done. Where a watch leaves doubt, it acquits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from testbed.judging.record import Life, Record
from testbed.judging.rules import Placed, objections

ASSUMED = "which its scheduler had given to a pod whose bind was then refused"
_LAG = 5.0  # How long before a bind its scheduler may have chosen the node.


@dataclass(frozen=True)
class Breach:
    rule: str
    pod: str
    node: str

    def __str__(self) -> str:
        return f"{self.pod} on {self.node}: {self.rule}"


def breaches(record: Record) -> list[Breach]:
    """Each bind is held against the pods that were there at that moment."""
    bound, found = record.bound, list[Breach]()
    by_node = defaultdict[str, list[Life]](list)
    for life in bound:
        by_node[life.node].append(life)
    repelling = [life for life in bound if life.pod.anti_affinity]
    for life in bound:
        pod = life.pod
        looks_afar = pod.affinity or pod.anti_affinity or pod.spreads or pod.claims
        others = bound if looks_afar else [*{*by_node[life.node], *repelling}]
        found += (Breach(rule, pod.name, life.node) for rule in _broken_by(record, life, others))
    return found


def overcommitted(record: Record) -> set[str]:
    """The nodes whose pods, at any moment, requested more than they have."""
    return {breach.node for breach in breaches(record) if breach.rule == "requests"}


def _broken_by(record: Record, life: Life, others: Sequence[Life]) -> Iterator[str]:
    """A scheduler's binds overtake each other, so a pod that is bound later may count in its favour.

    Not so for pods that must be near their own kind: those that follow a wrong first one would excuse it.
    """
    at, pod = life.bound, life.pod
    follows_own_kind = any(term.label_selector.matches(pod.labels) for term in pod.affinity)
    against = [_placed(record, each, each.leaving < at) for each in others if each.bound < at < each.gone]
    in_favour = [
        _placed(record, each, each.leaving < at - _LAG)
        for each in others
        if each is not life and (each.bound if follows_own_kind else each.created) < at < each.gone + _LAG
    ]
    return objections(record, _placed(record, life), against, in_favour)


def needless_preemptions(record: Record) -> list[Breach]:
    """Pods that evicted others although one node had room for them all the time since their creation.

    A pod whose volume may tie it to some nodes is acquitted. So is one whose victims another pod needed gone.
    """
    nominees = [life for life in record.lives.values() if life.nominations]
    rooms = {
        life: room
        for life in nominees
        if {(life.pod.metadata.namespace, claim) for claim in life.pod.claims} <= record.exclusive_claims
        and (room := _describe_room(record, life, life.nominations[0][0]))
    }
    # A nomination need not evict anyone, since the binder may refuse that.
    needy = [life for life in nominees if life not in rooms]
    unexplained = [
        victim
        for victim in record.evicted
        if not any(
            _may_be_victim(victim, life, node) and abs(victim.leaving - at) < _LAG
            for life in needy
            for at, node in life.nominations
        )
    ]
    return [
        Breach(f"it preempted, and {room}", life.pod.name, node)
        for life, room in rooms.items()
        for _, node in life.nominations[:1]
        if any(_may_be_victim(each, life, node) for each in unexplained)
    ]


def _describe_room(record: Record, life: Life, until: float) -> str | None:
    if not (node := _room_throughout(record, life, until)):
        return None
    assumed = [
        Placed(each.pod, record.nodes[name])
        for each in record.lives.values()
        if each is not life
        and each.created < until
        and each.pod.spec.scheduler_name == life.pod.spec.scheduler_name
        for at, message in each.failures
        if life.created < at < until + _LAG
        for name in _tried(record, message)
    ]
    other = _room_throughout(record, life, until, assumed)
    return f"{other} had room" if other else f"{node} had room, {ASSUMED}"


def _tried(record: Record, failure: str) -> set[str]:
    """Where a bind that failed may have gone. A refusal names a node or a domain, and a volume's neither."""
    words = set(failure.split())
    named = {
        name
        for name, node in record.nodes.items()
        if name in words or any(f"{key}={value}" in words for key, value in node.labels.items())
    }
    return named or set(record.nodes if failure.startswith("running PreBind") else ())


def _may_be_victim(evicted: Life, of: Life, node: str) -> bool:
    in_time = of.created < evicted.leaving < of.bound + _LAG
    return evicted.node == node and in_time and evicted.pod.spec.priority < of.pod.spec.priority


def _room_throughout(record: Record, life: Life, until: float, taken: Iterable[Placed] = ()) -> str | None:
    """Another pod takes room wherever it was nominated or bound, even later: it may have been assumed."""
    others = [each for each in record.lives.values() if each is not life and each.gone > life.created]
    against = [
        Placed(each.pod, record.nodes[node])
        for each in others
        if each.created < until
        for node in _claimed(each, until + _LAG) & record.nodes.keys()
    ]
    against += taken
    # A victim that was never bound had been assumed on the preemptor's node.
    nominated = record.nodes[life.nominations[0][1]]
    against += (Placed(each.pod, nominated) for each in others if each.evicted and not each.node)
    in_favour = [_placed(record, each) for each in others if each.bound < life.created < until < each.leaving]
    for node in record.nodes.values():
        placed = Placed(life.pod, node)
        if not node.spec.unschedulable and not any(objections(record, placed, against, in_favour)):
            return node.name
    return None


def _claimed(life: Life, until: float) -> set[str]:
    """While its volume is bound, a pod holds room on a node that only a refusal may name."""
    refusals = (message for at, message in life.failures if at < until and life.pod.claims)
    return {life.node, *(node for at, node in life.nominations if at < until), *" ".join(refusals).split()}


def _placed(record: Record, life: Life, leaving: bool = False) -> Placed:
    return Placed(life.pod, record.nodes[life.node], leaving)
