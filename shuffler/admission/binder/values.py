"""Binds, the answers to them, and pods and nodes as the binder sees them."""

from enum import StrEnum

from msgspec import Struct

from shuffler.api.objects import ApiObject
from shuffler.api.routing import Waiter
from shuffler.api.scheduling import HostPort, Match, NodeSelector, NodeSummary, Requests, Toleration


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


class Result(StrEnum):
    ADMITTED = "admitted"
    UNREADABLE = "unreadable"  # Admitted, on as much of the pod as we could read.
    UNGUARDED = "unguarded"  # Admitted without a leader.
    NO_LEADER = "no_leader"
    # The rules that refuse.
    GROUP = "group"
    REQUESTS = "requests"
    PORTS = "ports"
    HELD = "held"
    ANTI_AFFINITY = "anti_affinity"
    AFFINITY = "affinity"
    SPREAD = "spread"
    CLAIM = "claim"
    ATTACH_LIMIT = "attach_limit"


class Verdict(Struct, frozen=True, gc=False):
    result: Result
    reason: str = ""  # Only a refusal has one.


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


class Node(NodeSummary, frozen=True, gc=False):
    owner: str = ""
    held: bool = False  # It has our taint.


class AttachLimits(ApiObject, frozen=True, gc=False):
    """A CSINode."""

    volumes: tuple[tuple[str, int], ...] = ()  # How many of each driver the node takes.
