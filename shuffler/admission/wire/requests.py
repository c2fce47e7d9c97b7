"""What a pod takes of a node, by kube-scheduler's arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import msgspec
from msgspec import Struct

from shuffler.admission.values import ANY_ADDRESS, HostPort, Requests
from shuffler.kube.pods import PodCondition, has_condition
from shuffler.kube.quantity import amount, thousandths
from shuffler.runtime.cache import Cache

Quantities = dict[str, str | int]
_Amounts = dict[str, int]  # In thousandths.
_Needs = tuple[Requests, tuple[HostPort, ...]]

# The minor versions of Kubernetes that changed how a pod counts while it is being resized.
_POD_LEVEL = 36  # Its own requests count with their status, as a container's do.
_BY_SUMS = 37  # The largest sum over its containers counts, and not the sum of each one's largest size.

_known_needs = Cache[bytes, _Needs](4 * 2**20)


class ResourcesBody(Struct, gc=False):
    requests: Quantities | None = None


class _Port(Struct, rename={"port": "hostPort", "address": "hostIP"}, gc=False):
    protocol: str = "TCP"
    port: int = 0
    address: str = ANY_ADDRESS


class ContainerBody(Struct, rename="camel", gc=False):
    name: str = ""
    resources: ResourcesBody | None = None
    ports: tuple[_Port, ...] = ()
    restart_policy: str = ""


class ContainerStatusBody(Struct, rename="camel", gc=False):
    name: str = ""
    resources: ResourcesBody | None = None
    allocated_resources: Quantities | None = None


class ContainersBody(Struct, rename="camel"):
    """The part of a pod's spec that is read here."""

    containers: tuple[ContainerBody, ...] = ()
    init_containers: tuple[ContainerBody, ...] = ()
    overhead: Quantities | None = None
    resources: ResourcesBody | None = None


class ResizeBody(Struct, rename="camel"):
    """The part of a pod's status that is read here."""

    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerStatusBody, ...] = ()
    init_container_statuses: tuple[ContainerStatusBody, ...] = ()
    resources: ResourcesBody | None = None
    allocated_resources: Quantities | None = None


def needs(spec: ContainersBody, status: ResizeBody, minor: int | None) -> _Needs:
    """As Kubernetes 1.`minor` counts. For None, the least that any version counts of each resource.

    The pods of a workload have the same containers, so this is worked out once.
    """
    refused = has_condition(status.conditions, "PodResizePending", "True", "Infeasible")
    wanted = spec.containers, spec.init_containers, spec.overhead, spec.resources
    statuses = status.container_statuses + status.init_container_statuses
    key = msgspec.json.encode(
        (wanted, statuses, status.resources, status.allocated_resources, refused, minor)
    )
    if (known := _known_needs.get(key)) is None:
        resize = _Resize(spec, status, {each.name: each for each in statuses}, refused)
        minors = (_POD_LEVEL - 1, _POD_LEVEL, _BY_SUMS) if minor is None else (minor,)
        total = reduce(_smaller, map(resize.total, minors if statuses or status.resources else minors[:1]))
        requests = tuple(sorted((name, amount(name, value)) for name, value in total.items() if value))
        known = _known_needs.put(key, (requests, _host_ports(spec)), 2 * len(key))
    return known


class _Resize(Struct):
    """A pod has three sizes: the one it wants, the one its node has allocated, and the one it runs with."""

    spec: ContainersBody
    status: ResizeBody
    containers: dict[str, ContainerStatusBody]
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
        finishing = {each.name for each in self.spec.init_containers if not _is_sidecar(each)}

        def largest(container: ContainerBody) -> _Amounts:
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

    def _running(self, container: ContainerBody) -> _Amounts:
        status = self.containers.get(container.name)
        return _requested(status.resources if status else None) or self._allocated(container)

    def _allocated(self, container: ContainerBody) -> _Amounts:
        status = self.containers.get(container.name)
        if status and status.allocated_resources:
            return _parse(status.allocated_resources)
        return {} if self.refused else _wanted(container)

    def _largest(self, wanted: _Amounts, running: _Amounts, allocated: _Amounts) -> _Amounts:
        held = _larger(running, allocated)
        return held if self.refused else _larger(wanted, held)


def _aggregate(spec: ContainersBody, size: Callable[[ContainerBody], _Amounts]) -> _Amounts:
    sidecars: _Amounts = {}
    starting: _Amounts = {}
    for container in spec.init_containers:
        together = _sum([sidecars, size(container)])
        starting = _larger(starting, together)
        sidecars = together if _is_sidecar(container) else sidecars
    return _larger(starting, _sum([sidecars, *map(size, spec.containers)]))


def _host_ports(spec: ContainersBody) -> tuple[HostPort, ...]:
    containers = (*spec.containers, *filter(_is_sidecar, spec.init_containers))
    ports = (port for container in containers for port in container.ports if port.port)
    return tuple(dict.fromkeys(HostPort(port.protocol, port.port, port.address[:64]) for port in ports))


def _is_sidecar(container: ContainerBody) -> bool:
    return container.restart_policy == "Always"


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _wanted(container: ContainerBody) -> _Amounts:
    return _requested(container.resources)


def _requested(resources: ResourcesBody | None) -> _Amounts:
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
