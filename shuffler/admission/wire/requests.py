"""What a pod takes of a node, by kube-scheduler's arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import msgspec
from msgspec import Struct

from shuffler.admission.values import HostPort, Requests
from shuffler.admission.wire.pods import Container, ContainerStatus, Quantities, Resources, Spec, Status
from shuffler.kube.quantity import amount, thousandths
from shuffler.runtime.cache import Cache

_Amounts = dict[str, int]  # In thousandths.
_Needs = tuple[Requests, tuple[HostPort, ...]]

# The minor versions of Kubernetes that changed how a pod counts while it is being resized.
_POD_LEVEL = 36  # Its own requests count with their status, as a container's do.
_BY_SUMS = 37  # The largest sum over its containers counts, and not the sum of each one's largest size.
# An earlier kube-scheduler may overlook a sidecar's host ports, and would choose the refused node for ever.
_SIDECAR_PORTS = 34

_LONGEST_RESOURCE = 317  # The API server has yet to validate a pod that is being routed.
_known_needs = Cache[bytes, _Needs](4 * 2**20)


def needs(spec: Spec, status: Status, minor: int | None) -> _Needs:
    """As Kubernetes 1.`minor` counts. For None, the least that any version counts of each resource.

    The pods of a workload have the same containers, so this is worked out once.
    """
    refused = status.condition("PodResizePending", "True").reason == "Infeasible"
    wanted = spec.containers, spec.init_containers, spec.overhead, spec.resources
    statuses = status.container_statuses + status.init_container_statuses
    key = msgspec.json.encode(
        (wanted, statuses, status.resources, status.allocated_resources, refused, minor)
    )
    if (known := _known_needs.get(key)) is None:
        resize = _Resize(spec, status, {each.name: each for each in statuses}, refused)
        minors = (_POD_LEVEL - 1, _POD_LEVEL, _BY_SUMS) if minor is None else (minor,)
        total = reduce(_smaller, map(resize.total, minors if statuses or status.resources else minors[:1]))
        valid = (name for name, value in total.items() if value and len(name) <= _LONGEST_RESOURCE)
        names = sorted(valid, key=lambda name: ("/" in name, name))
        requests = tuple((name, amount(name, total[name])) for name in names)
        listed = spec.host_ports(of_sidecars=(minor or 0) >= _SIDECAR_PORTS)
        ports = dict.fromkeys(HostPort(each.protocol, each.port, each.address[:64]) for each in listed)
        known = _known_needs.put(key, (requests, tuple(ports)), 2 * len(key))
    return known


class _Resize(Struct):
    """A pod has three sizes: the one it wants, the one its node has allocated, and the one it runs with."""

    spec: Spec
    status: Status
    containers: dict[str, ContainerStatus]
    refused: bool  # The node will never give what is wanted.

    def total(self, minor: int) -> _Amounts:
        spec, status = self.spec, self.status
        total = self._largest_sum() if minor >= _BY_SUMS else self._sum_of_largest()
        own = _requested(spec.resources)
        if own and minor >= _POD_LEVEL and status.resources:
            sizes = self._largest(own, _requested(status.resources), _parse(status.allocated_resources))
            names = filter(_is_pod_level, sizes) if minor >= _BY_SUMS else own
            own = {name: sizes.get(name, 0) for name in names}
        return _sum([total | own, _parse(spec.overhead)]) | {"pods": 1000}

    def _sum_of_largest(self) -> _Amounts:
        finishing = {each.name for each in self.spec.init_containers if not each.is_sidecar}

        def largest(container: Container) -> _Amounts:
            status = self.containers.get(container.name)
            if container.name in finishing or not (status and status.resources):
                return _wanted(container)
            running, allocated = _requested(status.resources), _parse(status.allocated_resources)
            return self._largest(_wanted(container), running, allocated)

        return _aggregate(self.spec, largest)

    def _largest_sum(self) -> _Amounts:
        wanted = _aggregate(self.spec, _wanted)
        running, allocated = _requested(self.status.resources), _parse(self.status.allocated_resources)
        if not (running and allocated):
            running, allocated = (_aggregate(self.spec, size) for size in (self._running, self._allocated))
        return self._largest(wanted, running, allocated)

    def _running(self, container: Container) -> _Amounts:
        status = self.containers.get(container.name)
        return _requested(status.resources if status else None) or self._allocated(container)

    def _allocated(self, container: Container) -> _Amounts:
        status = self.containers.get(container.name)
        if status and status.allocated_resources:
            return _parse(status.allocated_resources)
        return {} if self.refused else _wanted(container)

    def _largest(self, wanted: _Amounts, running: _Amounts, allocated: _Amounts) -> _Amounts:
        held = _larger(running, allocated)
        return held if self.refused else _larger(wanted, held)


def _aggregate(spec: Spec, size: Callable[[Container], _Amounts]) -> _Amounts:
    sidecars: _Amounts = {}
    starting: _Amounts = {}
    for container in spec.init_containers:
        together = _sum([sidecars, size(container)])
        starting = _larger(starting, together)
        sidecars = together if container.is_sidecar else sidecars
    return _larger(starting, _sum([sidecars, *map(size, spec.containers)]))


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _wanted(container: Container) -> _Amounts:
    return _requested(container.resources)


def _requested(resources: Resources | None) -> _Amounts:
    return _parse(resources.requests if resources else None)


def _parse(quantities: Quantities | None) -> _Amounts:
    return {name: thousandths(value) for name, value in quantities.items()} if quantities else {}


def _sum(parts: Sequence[Mapping[str, int]]) -> _Amounts:
    total: _Amounts = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total.get(name, 0) + value
    return total


def _larger(first: _Amounts, second: _Amounts) -> _Amounts:
    if not first or first == second:
        return second
    return first | {name: value for name, value in second.items() if value > first.get(name, 0)}


def _smaller(first: _Amounts, second: _Amounts) -> _Amounts:
    return {name: min(value, second.get(name, 0)) for name, value in first.items()}
