"""The rules for room that is held. A holder counts as if it were there, unless its priority is lower."""

from shuffler.admission.binder.attempt import Attempt, named
from shuffler.admission.binder.room_rules import requested, shared_port, short
from shuffler.admission.binder.topology_rules import keeps_away
from shuffler.admission.binder.verdict import Result, Verdict
from shuffler.admission.binder.volume_rules import held_volume
from shuffler.admission.values import Node, Pod


def on_the_node(attempt: Attempt) -> Verdict | None:
    node = attempt.node
    holders = _prevailing(attempt, attempt.ledger.holds.on(node.name, attempt.time))
    if not holders:
        return None
    pods = [pod for pod, _ in holders]
    lacking = short(attempt, pods)
    for rival in (each for each in pods if attempt.is_rival(each) or _is_forgotten(attempt, each)):
        resource = next((each for each in lacking if requested([rival], each)), None)
        what = resource or shared_port(attempt, rival) or held_volume(attempt, pods, rival)
        if what or _apart_by(attempt, rival, node):
            return Verdict(Result.HELD, f"the {what or 'room'} on {node.name} is held for {named(rival)}")
    return None


def in_the_domain(attempt: Attempt) -> Verdict | None:
    """A pod whose volume is being made cannot leave its zone, and its scheduler takes it for placed."""
    for rival, node in _prevailing(attempt, attempt.ledger.holds.perhaps_against(attempt.pod, attempt.time)):
        if attempt.is_rival(rival) and (key := _apart_by(attempt, rival, node)):
            return Verdict(Result.HELD, f"{key}={node.labels[key]} is held for {named(rival)}")
    return None


def _prevailing(attempt: Attempt, holds: list[tuple[Pod, str]]) -> list[tuple[Pod, Node]]:
    """Between two holders of the same priority, the first bind wins.

    One that has lost its nomination may choose any node next, so it holds only against a lower priority.
    """
    if not holds:
        return []
    here = {pod.uid for pod, _ in attempt.ledger.holds.on(attempt.node.name, attempt.time)}
    is_holder = attempt.pod.uid in here or attempt.pod.nominated_node == attempt.node.name
    return [
        (pod, node)
        for pod, node in attempt.ledger.holders(holds)
        if pod.needs
        and pod.needs.priority >= attempt.needs.priority + (is_holder or _is_forgotten(attempt, pod))
    ]


def _is_forgotten(attempt: Attempt, holder: Pod) -> bool:
    """A rival has cost it its nomination, so its room is held against its own scheduler too."""
    return holder.uid != attempt.pod.uid and attempt.ledger.holds.is_forgotten(holder)


def _apart_by(attempt: Attempt, rival: Pod, node: Node) -> str | None:
    ledger, ours = attempt.ledger, (attempt.pod, attempt.node)
    return keeps_away(ledger, rival, node, *ours) or keeps_away(ledger, *ours, rival, node)
