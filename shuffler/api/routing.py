"""A pod as the router sees it, and the words in which its answers are counted."""

from enum import Enum, StrEnum, auto

from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.api.scheduling import NodeSelector, Requests, Toleration

DEFAULT_SCHEDULER = "default-scheduler"
MIRROR = "kubernetes.io/config.mirror"  # An annotation of the pods that a kubelet runs from a file.


class Tie(Enum):
    """Why pods go to one member."""

    POD_GROUP = auto()  # A gang of Kubernetes' own.
    GANG = auto()
    ROUTE_KEY = auto()
    TOPOLOGY = auto()


class Key(Struct, frozen=True, gc=False):
    tie: Tie
    text: str  # Pods with the same text stay together. It includes the namespace.


class NewPod(Struct, frozen=True, gc=False):
    namespace: str
    controller: str = ""  # A UID.
    selectors: tuple[NodeSelector, ...] = ()  # A node must meet each.
    claims_devices: bool = False
    key: Key | None = None
    requests: Requests = ()
    priority: int = 0
    preempts: bool = True
    tolerations: tuple[Toleration, ...] = ()
    alone_on_node: bool = False  # An anti-affinity may keep its like from its node.


class Waiter(Struct, frozen=True, cache_hash=True, weakref=True):
    """What a pod that has no node yet means for the routing of others."""

    scheduler_name: str
    key: Key | None
    requests: Requests  # None are counted of a pod that is gated, or unschedulable and not preempting.


class DeviceClass(ApiObject, frozen=True, gc=False):
    resource: str = ""  # The extended resource that it provides.


class Service(ApiObject, frozen=True, gc=False):
    """Its name is `namespace/name`."""

    selector: tuple[tuple[str, str], ...] = ()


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
