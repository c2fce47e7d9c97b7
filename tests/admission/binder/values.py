"""Pods and nodes as the ledger has them, and a ledger that is fed as the watches would feed it."""

from msgspec.structs import replace

from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.values import AffinityTerm, Needs, Node, Pod, PodSelector, Terms
from shuffler.api.selector import Match

ZONE = "zone"
NODES = N1, N2 = [
    Node(name, labels={ZONE: zone}, allocatable={"cpu": 4, "pods": 3})
    for name, zone in (("n1", "a"), ("n2", "b"))
]


def pod(name, scheduler="ours", *, cpu=1, priority=0, requests=(), ports=(), counted_by=(), **fields):
    needs = Needs(scheduler, priority, (("cpu", cpu), ("pods", 1), *requests), ports, counted_by)
    return Pod(f"default/{name}", **{"uid": name, "version": "1", "needs": needs, **fields})


def on(node, unbound, version="2"):
    return replace(unbound, node=node.name, version=version, nominated_node="")


def app(name):
    return PodSelector((Match("app", "In", (name,)),), ("default",))


def avoiding(name):
    return Terms(anti_affinity=(AffinityTerm(ZONE, app(name)),))


def ledger_with(*pods):
    ledger = Ledger()
    ledger.nodes.update({node.name: node for node in NODES})
    for each in pods:
        ledger.update_pod(None, each, 0)
    return ledger


def is_empty(value):
    """Whether an object holds nothing, in whatever tables it has and however deep."""
    if isinstance(value, dict):
        return not value
    return all(map(is_empty, vars(value).values())) if hasattr(value, "__dict__") else True
