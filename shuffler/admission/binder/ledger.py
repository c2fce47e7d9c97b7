"""Who takes what on each node: the pods that are bound, and those whose binds we have admitted.

It does no I/O and reads no clock. It errs only towards too many pods: one is counted from the moment that
its bind is admitted until we know that it is not on the node.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from shuffler.admission.binder.holds import Holds
from shuffler.admission.binder.placements import Placement, Placements
from shuffler.admission.binder.verdict import Result
from shuffler.admission.binder.waiting import Waiting
from shuffler.admission.node_index import NodeIndex
from shuffler.admission.values import AttachLimits, Node, Pod, PodSelector, Spread, Terms, VolumeSummary
from shuffler.api.objects import ApiObject, is_older
from shuffler.api.selector import selects
from shuffler.kube.claims import VolumeClaim
from shuffler.runtime.cache import Cache
from shuffler.runtime.counting import add, add_within


class Room:
    """Of one node."""

    __slots__ = ("bound", "requested", "reserved")

    def __init__(self) -> None:
        self.bound: dict[str, Pod] = {}  # By name.
        self.requested = Counter[str]()  # By those pods together.
        self.reserved: dict[str, Placement] = {}  # By the pod's UID.


_EMPTY = Room()


class Domains(NamedTuple):
    """Of a spread."""

    by_node: Mapping[str, str]
    number: int


class Ledger:
    def __init__(self) -> None:
        # As the watches have them.
        self.nodes: dict[str, Node] = {}
        self.claims: dict[str, VolumeClaim] = {}
        self.volumes: dict[str, VolumeSummary] = {}
        self.attach_limits: dict[str, AttachLimits] = {}
        self.namespaces: dict[str, ApiObject] = {}

        # Others only read these.
        self.waiting = Waiting()
        self.holds = Holds()
        self.placements = Placements()
        self.reservations: dict[Placement, None] = {}  # The oldest first.
        self.tainted: dict[str, None] = {}  # The nodes that have our taint.
        self._rooms = defaultdict[str, Room](Room)  # Holds no empty ones.
        self._counted: dict[PodSelector, Counter[str]] = {}  # Bound pods by node, without zeros.
        self._domains = Cache[object, Domains](8 * 2**20)
        self._refused_at = Cache[int, float](2**20)  # By the hash of a spread's selector.

    def room(self, node: str) -> Room:
        return self._rooms.get(node, _EMPTY)

    def holders(self, holds: Iterable[tuple[Pod, str]]) -> Iterator[tuple[Pod, Node]]:
        """A hold ends when its pod's bind is admitted. A pod that could never fit its node holds nothing."""
        for pod, name in holds:
            if not ((node := self.nodes.get(name)) and pod.needs) or self.placements.of_pod(pod.uid):
                continue
            if all(amount <= node.allocatable.get(name, amount) for name, amount in pod.needs.requests):
                yield pod, node

    def is_held(self, node: str, time: float) -> bool:
        return any(self.holders(self.holds.on(node, time)))

    def selects(self, selector: PodSelector, pod: Pod) -> bool:
        if not selects(selector.matches, pod.labels):
            return False
        if (name := pod.namespace) in selector.namespaces:
            return True
        if selector.namespace_selector is None:
            return False
        known = self.namespaces.get(name)
        return selects(
            selector.namespace_selector, known.labels if known else {"kubernetes.io/metadata.name": name}
        )

    def counted(self, selector: PodSelector) -> Mapping[str, int]:
        """By node, the bound pods that it selects and whose own hard spread has this selector."""
        return self._counted.get(selector, {})

    def domains(self, spread: Spread, terms: Terms) -> Domains:
        """A node that lacks the key of any of the pod's hard spreads counts for none of them."""
        keys = frozenset(each.topology_key for each in terms.spreads)
        question = spread.topology_key, keys, spread.node_selectors, spread.tolerations
        if (domains := self._domains.get(question)) is None:
            index = NodeIndex([node for node in self.nodes.values() if node.labels.keys() >= keys])
            counting = index.selected(spread.node_selectors)
            if spread.tolerations is not None:
                counting &= index.tolerated(spread.tolerations)
            by_node = {node.name: node.labels[spread.topology_key] for node in index.members(counting)}
            domains = Domains(by_node, len(set(by_node.values())))
            self._domains.put(question, domains, 40 * len(by_node) + 10 * terms.size)
        return domains

    def refused_at(self, selector: PodSelector) -> float:
        """When the bind of such a pod was last refused, other than for its spread."""
        return self._refused_at.get(hash(selector), -math.inf)

    def update_node(self, old: Node | None, new: Node | None) -> None:
        if not (old and new and (old.labels, old.taints) == (new.labels, new.taints)):
            self._domains.clear()
        if old:
            self.tainted.pop(old.name, None)
        if new and new.held:
            self.tainted[new.name] = None

    def update_claim(self, old: VolumeClaim | None, new: VolumeClaim | None, time: float) -> None:
        self.holds.update_claim(old, new, time)

    def update_volume(self, old: VolumeSummary | None, new: VolumeSummary | None, time: float) -> None:
        """A scheduler takes a local volume a second before it binds the pod, which then fits only there."""
        if old and new and new.claim and (place := old.place):
            nodes = [name for name, node in self.nodes.items() if node.labels.get(place.key) in place.values]
            if len(nodes) == 1:
                self.holds.take_volume(new.claim, nodes[0], time)

    def update_pod(self, old: Pod | None, new: Pod | None, time: float) -> None:
        """From the watch. If there are both, they are versions of one pod."""
        if old and new and new.takes_same_room(old) and new.name in (bound := self.room(new.node).bound):
            del bound[new.name]  # The one that changed last comes last.
            bound[new.name] = new
            return
        if old and old.node:
            self._count(old, -1)
        if new and new.node:
            self._count(new, 1)
            if not (old and old.node):
                self._see_bound(new, time)
        elif new and new.needs:
            self.waiting.update(new, time)
            self.holds.update(new, time)
        elif old:
            self._end_wait(old)
            self.forget(old.uid)

    def compare(self, node: Node, pods: Collection[Pod], listed: str, watched: str, time: float) -> None:
        """Take in what a list of the node's pods, of the version `listed`, shows ahead of the watch."""
        room, present = self.room(node.name), {pod.uid for pod in pods}
        for pod in list(room.bound.values()):
            if pod.uid not in present and not is_older(listed, than=pod.version):
                self._count(pod, -1)
                self.forget(pod.uid)
        for pod in pods:
            self.foresee(pod, node, watched, time)

    def foresee(self, pod: Pod, node: Node, watched: str, time: float) -> None:
        """A read shows the pod on the node. Keep its room until the watch does too."""
        ahead = is_older(watched, than=pod.version)
        if pod.needs and ahead and pod.uid not in self.room(node.name).reserved:
            self.reserve(pod, node, "", time)

    def reserve(self, pod: Pod, node: Node, caller: str, time: float) -> None:
        """Two processes may bind one pod to different nodes, so it may have several reservations."""
        if (bound := self.room(node.name).bound.get(pod.name)) and bound.uid == pod.uid:
            return
        if earlier := self.room(node.name).reserved.get(pod.uid):
            self.release(earlier)
        placement = self._rooms[node.name].reserved[pod.uid] = Placement(pod, node, caller, time)
        self.reservations[placement] = None
        self.placements.add(placement)
        self.holds.exchange(pod, node.name, time)

    def release(self, reservation: Placement) -> None:
        """Its bind has failed. If it was admitted again since, that is another reservation, which stays."""
        if reservation in self.reservations:
            self._unreserve(reservation)
            self.placements.remove(reservation)

    def refuse(self, pod: Pod, node: str, result: Result, time: float) -> None:
        self.waiting.refuse(pod, result, time)
        self.holds.keep_nomination(pod, node, time)
        for selector in pod.needs.counted_by if pod.needs and result is not Result.SPREAD else ():
            self._refused_at.put(hash(selector), time, 64)

    def forget(self, uid: str) -> None:
        """The pod has gone, and is nobody's rival."""
        for placement in list(self.placements.of_pod(uid)):
            if placement in self.reservations:
                self._unreserve(placement)
            self.placements.remove(placement)

    def forget_old(self, time: float) -> None:
        self.placements.forget_old(time)
        self.holds.forget_lapsed(time)

    def occupants(self, node: str) -> Iterator[Pod]:
        room = self.room(node)
        yield from room.bound.values()
        yield from (each.pod for each in room.reserved.values())

    def _see_bound(self, pod: Pod, time: float) -> None:
        placement, unbound = self.room(pod.node).reserved.get(pod.uid), self.waiting.get(pod.name, pod.uid)
        self._end_wait(pod)
        if placement:
            self._unreserve(placement)
        for elsewhere in list(self.placements.of_pod(pod.uid)):
            self.release(elsewhere)
        if not placement and (whole := pod if pod.recent else unbound) and pod.node in self.nodes:
            self.placements.add(placement := Placement(whole, self.nodes[pod.node]))
        if placement:
            self.placements.see(placement, time)

    def _end_wait(self, pod: Pod) -> None:
        self.waiting.remove(pod.name)
        self.holds.remove(pod.name)

    def _unreserve(self, reservation: Placement) -> None:
        del self.reservations[reservation]
        room = self._rooms[reservation.node.name]
        del room.reserved[reservation.pod.uid]
        if not (room.bound or room.reserved):
            del self._rooms[reservation.node.name]

    def _count(self, pod: Pod, change: int) -> None:
        """A pod that `compare` has taken out is not taken out twice."""
        if not pod.needs or (change < 0 and pod.name not in self.room(pod.node).bound):
            return
        room = self._rooms[pod.node]
        if change > 0:
            room.bound[pod.name] = pod
        else:
            del room.bound[pod.name]
        for resource, amount in pod.needs.requests:
            add(room.requested, resource, change * amount)
        for selector in pod.needs.counted_by:
            add_within(self._counted, selector, pod.node, change)
        if not (room.bound or room.reserved):
            del self._rooms[pod.node]
