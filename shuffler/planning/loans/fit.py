"""Which nodes a pod fits, by those of kube-scheduler's filters that look at one node alone."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from shuffler.api.scheduling import ANY_ADDRESS, HostPort, Workload
from shuffler.planning.loans.snapshot import Demand, NodeState
from shuffler.planning.node_index import NodeIndex
from shuffler.planning.node_sets import Column, NodeSet

_Ports = defaultdict[tuple[str, int], defaultdict[str, NodeSet]]  # By protocol and port, then by address.


class Fit:
    """Nodes are numbered by their place in `nodes`. Room that is reserved counts as taken."""

    def __init__(self, nodes: Sequence[NodeState]) -> None:
        self.nodes = nodes
        self.index = NodeIndex([each.node for each in nodes])
        self._allowed: dict[object, NodeSet] = {}
        self._reserved = _Reserved()
        self._free = _Room(nodes, -math.inf, self._reserved)
        self._after_preemption = self._free  # The last that was asked for.

    def allowed(self, pod: Demand) -> NodeSet:
        """The nodes that it would fit if they were empty and large enough."""
        if pod.problem:
            return 0
        if (nodes := self._allowed.get(alike := (pod.workload, pod.volumes))) is None:
            nodes = self.index.tolerated(pod.workload.tolerations)
            for selector in (*pod.workload.selectors, *pod.volumes):
                nodes &= self.index.selected(selector)
            self._allowed[alike] = nodes
        return nodes

    def has_room(self, number: int, workload: Workload) -> bool:
        """Quicker than asking about all nodes. For a pod with host ports it says no."""
        state, reserved = self.nodes[number], self._reserved.amounts
        return not workload.ports and all(
            amount + state.usage.requested(resource, -math.inf) + reserved[resource][number]
            <= state.node.allocatable.get(resource, 0)
            for resource, amount in workload.requests
        )

    def with_room(self, workload: Workload, among: NodeSet, stuck: NodeSet = 0) -> NodeSet:
        """If there is none but `stuck` ones, those that have room without their pods of lower priority."""
        if (nodes := self._free.fitting(workload, among)) & ~stuck:
            return nodes
        room = self._room_for_preemptor(workload) if among else None
        return room.fitting(workload, among) if room else nodes

    def fitting(self, pod: Demand) -> NodeSet:
        return self.with_room(pod.workload, self.allowed(pod))

    def reserve(self, number: int, workload: Workload, count: int = 1) -> None:
        """With a `count` of -1, give the room back."""
        reserved = self._reserved
        for resource, amount in workload.requests:
            reserved.amounts[resource][number] += count * amount
        for port in workload.ports:
            reserved.ports[port.protocol, port.port][port.address] ^= 1 << number
        reserved.changes.append((number, workload))

    def objections(self, pod: Demand, among: NodeSet) -> Counter[str]:
        """Why nodes have no room for it, in words, with how many. Each counts for its first reason."""
        workload, index, counts = pod.workload, self.index, Counter[str]()
        tests = [
            ("is cordoned, or has a taint that it does not tolerate", index.tolerated(workload.tolerations)),
            *(("fails its node selector or affinity", index.selected(each)) for each in workload.selectors),
            *(("cannot reach its volume", index.selected(each)) for each in pod.volumes),
            *self._free.tests(workload),
        ]
        for reason, passing in tests:
            counts[reason] += (among & ~passing).bit_count()
            among &= passing
        return +counts

    @cached_property
    def _priorities(self) -> list[int]:
        return sorted({priority for each in self.nodes for priority, _ in each.usage.sums})

    def _room_for_preemptor(self, workload: Workload) -> "_Room | None":
        lower = bisect_left(self._priorities, workload.priority)
        if not (workload.preempts and lower):
            return None
        if self._after_preemption.least_priority != (least := self._priorities[lower - 1] + 1):
            self._after_preemption = _Room(self.nodes, least, self._reserved)
        return self._after_preemption


class _Reserved:
    def __init__(self) -> None:
        self.amounts = defaultdict[str, defaultdict[int, int]](lambda: defaultdict(int))  # Then by node.
        self.ports = _no_ports()
        self.changes: list[tuple[int, Workload]] = []


class _Room:
    """What is left beside the pods of at least some priority, and the reservations."""

    def __init__(self, nodes: Sequence[NodeState], least_priority: float, reserved: _Reserved) -> None:
        self.least_priority = least_priority
        self._nodes = nodes
        self._reserved = reserved
        self._seen = len(reserved.changes)
        self._columns: dict[str, tuple[Column, list[int]]] = {}  # Each with its amounts before reservations.

    def fitting(self, workload: Workload, among: NodeSet) -> NodeSet:
        for _, passing in self.tests(workload) if among else ():
            if not (among := among & passing):
                break
        return among

    def tests(self, workload: Workload) -> Iterator[tuple[str, NodeSet]]:
        self._follow_reservations()
        for resource, amount in workload.requests:
            column = self._column(resource)
            yield f"has too little {resource}", column.at_least(amount) if column else 0
        for port in workload.ports:
            yield (
                "has its host port in use",
                ~(_using(self._ports, port) | _using(self._reserved.ports, port)),
            )

    def _follow_reservations(self) -> None:
        changes, self._seen = self._reserved.changes[self._seen :], len(self._reserved.changes)
        for number, workload in dict.fromkeys(changes):
            for resource, _ in workload.requests:
                if resource in self._columns:
                    column, free = self._columns[resource]
                    column.set(number, free[number] - self._reserved.amounts[resource][number])

    def _column(self, resource: str) -> Column | None:
        if resource not in self._columns:
            if resource not in self._resources:
                return None
            free = [
                each.node.allocatable.get(resource, 0) - each.usage.requested(resource, self.least_priority)
                for each in self._nodes
            ]
            self._columns[resource] = (column := Column(free)), free
            for number, amount in self._reserved.amounts[resource].items():
                column.set(number, free[number] - amount)
        return self._columns[resource][0]

    @cached_property
    def _resources(self) -> set[str]:
        return set().union(*(each.node.allocatable for each in self._nodes))

    @cached_property
    def _ports(self) -> _Ports:
        ports = _no_ports()
        for number, each in enumerate(self._nodes):
            for priority, port in each.usage.ports:
                if priority >= self.least_priority:
                    ports[port.protocol, port.port][port.address] |= 1 << number
        return ports


def _no_ports() -> _Ports:
    return defaultdict(lambda: defaultdict(int))


def _using(ports: _Ports, port: HostPort) -> NodeSet:
    nodes = 0
    for address, users in ports.get((port.protocol, port.port), {}).items():
        if address == port.address or ANY_ADDRESS in (address, port.address):
            nodes |= users
    return nodes
