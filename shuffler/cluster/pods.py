"""What the leader keeps of pods: how full they make each node, and which have no node yet."""

import copy
from collections import Counter
from collections.abc import Collection, Hashable
from enum import StrEnum
from typing import Self, TypeVar

from msgspec import Struct

from shuffler.api.scheduling import (
    NODE_NAME,
    ClaimSummary,
    Footprint,
    Match,
    NodeSelector,
    NodeSummary,
    PodSummary,
    StorageClassSummary,
    Unbound,
    VolumeSummary,
)
from shuffler.planning.loans.snapshot import Demand, Usage

_Item = TypeVar("_Item", bound=Hashable)


class Watching(StrEnum):
    """The reasons of the LoansReady condition, the best first."""

    CURRENT = "Watching"
    LISTING = "Listing"
    FAILING = "WatchFailing"
    FORBIDDEN = "Forbidden"


class PendingPod(Struct, frozen=True, gc=False):
    """Unbound, and neither gated nor terminating."""

    uid: str
    unbound: Unbound
    marked_at: float | None  # When it was first seen to be unschedulable.
    since: float  # When it was created, or its last gate was lifted.

    @property
    def needs_node(self) -> bool:
        return self.unbound.unschedulable and not self.unbound.nominated_node


class Pods:
    """It does no I/O. Every change is O(1), and a node's sums are worked out when they are asked for."""

    def __init__(self) -> None:
        self.watching: Watching | None = None  # None: there is no group, or this replica does not lead.
        self.problem: str | None = None
        self.nodes: dict[str, NodeSummary] = {}
        self.volumes: dict[str, VolumeSummary] = {}
        self.storage_classes: dict[str, StorageClassSummary] = {}
        self.pending: dict[str, PendingPod] = {}
        self._claims: dict[str, ClaimSummary] = {}
        self._usage: dict[str, Usage] = {}  # Of nodes whose pods have not changed since.
        # These hold no zeros and no empty counters.
        self._bound: dict[str, Counter[Footprint]] = {}  # By node.
        self._nominated: dict[str, Counter[str]] = {}  # Pods, by node.
        self._provisioning: dict[
            str, Counter[str]
        ] = {}  # Claims, by the node that a volume is being made for.
        self._users: dict[str, Counter[str]] = {}  # Pending pods, by claim.

    @property
    def current(self) -> bool:
        return self.watching is Watching.CURRENT

    def with_pending_fixed(self) -> Self:
        """A copy for a reader that waits in between. It still follows the nodes and the bound pods."""
        fixed = copy.copy(self)
        fixed.pending = dict(self.pending)
        fixed._nominated, fixed._users = (
            {key: pods.copy() for key, pods in holds.items()} for holds in (self._nominated, self._users)
        )
        return fixed

    def update_pod(self, old: PodSummary | None, new: PodSummary | None, time: float, age: float = 0) -> None:
        """`age` is for how long `new` has been pending already, if we have not known it to be."""
        for pod, change in ((old, -1), (new, 1)):
            if pod and pod.footprint:
                _count(self._bound, pod.node, pod.footprint, change)
                self._usage.pop(pod.node, None)
        before = self.pending.pop(old.name, None) if old else None
        if old and before:
            self._count_holds(old.name, before.unbound, -1)
        if new and new.unbound and not new.unbound.gated:
            marked_at = before.marked_at if before else None
            if marked_at is None and new.unbound.unschedulable:
                marked_at = time
            since = before.since if before else time - age
            self.pending[new.name] = PendingPod(new.uid, new.unbound, marked_at, since)
            self._count_holds(new.name, new.unbound, 1)

    def update_claim(self, old: ClaimSummary | None, new: ClaimSummary | None) -> None:
        for claim, change in ((old, -1), (new, 1)):
            if claim and claim.selected_node and not claim.bound:
                _count(self._provisioning, claim.selected_node, claim.name, change)
        if new:
            self._claims[new.name] = new
        elif old:
            del self._claims[old.name]

    def usage(self, node: str) -> Usage:
        if node not in self._bound:
            return Usage()
        if node not in self._usage:
            self._usage[node] = Usage.of(self._bound[node])
        return self._usage[node]

    def holder(self, node: str, scheduler_names: Collection[str]) -> str | None:
        """A pod of these schedulers that is nominated for the node, or is having a volume made for it."""
        if node not in self._nominated and node not in self._provisioning:
            return None
        pods = [*self._nominated.get(node, ())]
        pods += (pod for claim in self._provisioning.get(node, ()) for pod in self._users.get(claim, ()))
        return next(
            (p for p in pods if self.pending[p].unbound.workload.scheduler_name in scheduler_names), None
        )

    def awaited_node(self, name: str) -> str | None:
        """The node for which a pending pod's volume is being made."""
        claims = filter(None, map(self._claims.get, self.pending[name].unbound.claims))
        return next(
            (claim.selected_node for claim in claims if claim.selected_node and not claim.bound), None
        )

    def demand(self, name: str, borrower: str, *, overdue: bool = True) -> Demand:
        """For a pod that is pending."""
        unbound = self.pending[name].unbound
        reaches = [self._reach(claim) for claim in unbound.claims]
        problem = unbound.workload.problem or next((each for each in reaches if isinstance(each, str)), "")
        volumes = tuple(each for each in reaches if isinstance(each, tuple))
        return Demand(name, borrower, unbound.workload, unbound.created, volumes, problem, overdue)

    def _reach(self, name: str) -> NodeSelector | str | None:
        """The nodes that can use a claim, or why none can. None: any, as far as we can tell."""
        if (claim := self._claims.get(name)) is None:
            return f"its claim {name} does not exist"
        if claim.unusable:
            return f"its claim {name} is being deleted, or has lost its volume"
        if claim.bound:
            volume = self.volumes.get(claim.volume)
            return (
                volume.selector if volume else f"the volume {claim.volume} of its claim {name} does not exist"
            )
        storage_class = self.storage_classes.get(claim.storage_class)
        if claim.volume or not (storage_class and storage_class.waits_for_consumer):
            return f"its claim {name} has yet to be bound"
        return ((Match(NODE_NAME, "In", (claim.selected_node,)),),) if claim.selected_node else None

    def _count_holds(self, name: str, unbound: Unbound, change: int) -> None:
        if unbound.nominated_node:
            _count(self._nominated, unbound.nominated_node, name, change)
        for claim in unbound.claims:
            _count(self._users, claim, name, change)


def _count(counters: dict[str, Counter[_Item]], key: str, item: _Item, change: int) -> None:
    if (counter := counters.get(key)) is None:
        counter = counters[key] = Counter()
    if count := counter.get(item, 0) + change:
        counter[item] = count
    else:
        counter.pop(item)
        if not counter:
            del counters[key]
