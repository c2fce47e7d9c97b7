"""What the router and the binder judge by. A namespaced object's `name` is `namespace/name` here."""

from collections.abc import Mapping
from enum import Enum, auto

from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.api.selector import Match, NodeSelector

# CPU in millicores, and all else in whole units. There are no zeros, and extended resources come last.
Requests = tuple[tuple[str, int], ...]  # A pod also requests one of `pods`.

ANY_ADDRESS = "0.0.0.0"


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Struct, frozen=True, omit_defaults=True, gc=False):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        matches = self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)
        return matches and self.key in ("", taint.key) and self.effect in ("", taint.effect)


class HostPort(Struct, frozen=True, gc=False):
    protocol: str
    port: int
    address: str


class Tie(Enum):
    """Why pods go to one member."""

    POD_GROUP = auto()  # A gang of Kubernetes' own.
    GANG = auto()
    ROUTE_KEY = auto()
    TOPOLOGY = auto()


class Key(Struct, frozen=True, gc=False):
    tie: Tie
    text: str  # Pods with the same text stay together. It includes the namespace.


# Of every pod with a host port. A kube-scheduler keeps a node's ports as a set. When it takes back a refused
# pod, it takes out the rival's port too, and chooses that node again until the rival is next updated.
PORTS_KEY = Key(Tie.TOPOLOGY, "host ports")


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
    workload: str = ""  # With its namespace. It is the same for every revision of a Deployment.
    gated: bool = False


class Waiter(Struct, frozen=True, cache_hash=True, weakref=True):
    """What a pod that has no node yet means for the routing of others."""

    scheduler_name: str
    key: Key | None
    requests: Requests  # None are counted of a pod that is gated.
    with_devices: bool = False  # The rule for devices chose its scheduler.
    selectors: int = hash(())  # Only the hash of its node selectors, since they can be large.
    fits_nowhere: bool = False  # It is unschedulable and not preempting, so it is about to take no room.


class Bind(Struct, frozen=True, gc=False):
    """A request to bind a pod to a node."""

    namespace: str
    name: str
    uid: str  # Empty if the request does not say.
    node: str
    user: str = ""
    process: str = ""  # The UID of the caller's pod, if its token names one.
    dry_run: bool = False
    needs_binder: bool = False  # The request itself says so, whoever the user is.

    @property
    def pod(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def caller(self) -> str:
        return f"{self.user} {self.process}"


class PodSelector(Struct, frozen=True, gc=False, cache_hash=True):
    """Pods whose labels meet `matches`, in the namespaces that are either listed or selected."""

    matches: tuple[Match, ...]
    namespaces: tuple[str, ...]
    namespace_selector: tuple[Match, ...] | None = None


class AffinityTerm(Struct, frozen=True, gc=False):
    topology_key: str
    pods: PodSelector


class Spread(Struct, frozen=True, gc=False):
    topology_key: str
    pods: PodSelector | None  # None: it counts no pod, but a node must still have its key.
    max_skew: int = 1
    min_domains: int = 1
    # Only the nodes that pass these count. None: taints are ignored.
    node_selectors: tuple[NodeSelector, ...] = ()
    tolerations: tuple[Toleration, ...] | None = None


class Terms(Struct, frozen=True, cache_hash=True, weakref=True):
    """What a pod requires of other pods."""

    anti_affinity: tuple[AffinityTerm, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    size: int = 0  # Of their JSON, in bytes.


NO_TERMS = Terms()


class Needs(Struct, frozen=True, cache_hash=True, weakref=True):
    """What the pods of a workload have in common, so they share one."""

    scheduler: str
    priority: int
    requests: Requests
    ports: tuple[HostPort, ...] = ()
    counted_by: tuple[PodSelector, ...] = ()  # Those of its own hard spreads that select it.


class Pod(ApiObject, frozen=True, gc=False):
    """Its name is `namespace/name`. The watch keeps no labels or terms of a bound one, unless `recent`."""

    node: str = ""
    needs: Needs | None = None  # None: it has finished, or has no node and is gated or being deleted.
    claims: tuple[str, ...] = ()
    terms: Terms | None = NO_TERMS  # None: the pod is too large to read in full.
    nominated_node: str = ""
    recent: bool = False  # A list shows that it was bound lately.
    waiter: Waiter | None = None  # If it has no node and is not ending. A gated pod has one too.

    @property
    def namespace(self) -> str:
        return self.name.partition("/")[0]

    def takes_same_room(self, other: "Pod") -> bool:
        """True of most versions of a bound pod. Equal needs are nearly always one object."""
        return self.needs is other.needs and self.node == other.node != ""


class Node(ApiObject, frozen=True, gc=False):
    allocatable: Mapping[str, int] = {}  # In the units of `Requests`.
    taints: tuple[Taint, ...] = ()  # Those that keep pods away. A cordon is one.
    owner: str = ""
    held: bool = False  # It has our taint.


class VolumeSummary(ApiObject, frozen=True, gc=False):
    driver: str = ""  # The CSI driver that attaches it.
    claim: str = ""  # As `namespace/name`.
    place: Match | None = None  # While it has no claim: its node affinity, if that is one label and value.


class AttachLimits(ApiObject, frozen=True, gc=False):
    """A CSINode."""

    volumes: tuple[tuple[str, int], ...] = ()  # How many of each driver the node takes.


class DeviceClass(ApiObject, frozen=True, gc=False):
    resource: str = ""  # The extended resource that it provides.


class Service(ApiObject, frozen=True, gc=False):
    """Its name is `namespace/name`."""

    selector: tuple[tuple[str, str], ...] = ()
