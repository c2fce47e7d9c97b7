"""Whether a bind is still right. These only read the ledger, and refuse only for a rival."""

from shuffler.admission.binder.rules import holds, room, topology, volumes
from shuffler.admission.binder.rules.attempt import Attempt
from shuffler.admission.binder.rules.topology import overtakes
from shuffler.admission.binder.values import Verdict

__all__ = ["Attempt", "overtakes", "refusal"]

_RULES = (
    room.requests,
    room.ports,
    topology.anti_affinity,
    topology.affinity,
    topology.spread,
    volumes.single_pod_claims,
    volumes.attach_limits,
    holds.in_the_domain,
    holds.on_the_node,  # Last, since a refusal for a hold taints the node.
)


def refusal(attempt: Attempt) -> Verdict | None:
    for rule in _RULES:
        if verdict := rule(attempt):
            return verdict
    return None
