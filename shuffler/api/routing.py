"""A pod as the router sees it, and the words in which its answers are counted."""

from enum import StrEnum

from msgspec import Struct

from shuffler.api.scheduling import NodeSelector

DEFAULT_SCHEDULER = "default-scheduler"
MIRROR = "kubernetes.io/config.mirror"  # An annotation of the pods that a kubelet runs from a file.


class NewPod(Struct, frozen=True, gc=False):
    namespace: str
    controller: str = ""  # A UID.
    selectors: tuple[NodeSelector, ...] = ()  # A node must meet each.
    claims_devices: bool = False
    key: str = ""  # Its route key, else its gang.
    spans_nodes: bool = False  # Whether it may be bound depends on what is being bound to other nodes.


class Rule(StrEnum):
    """In the order in which they are tried."""

    OUTSIDE = "outside"
    DEVICES = "devices"
    KEY = "key"
    TOPOLOGY = "topology"
    PREEMPTOR = "preemptor"
    TURN = "turn"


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
