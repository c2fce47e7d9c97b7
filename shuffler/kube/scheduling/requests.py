"""What a pod takes of a node, by kube-scheduler's arithmetic."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from shuffler.api.scheduling import ANY_ADDRESS, HostPort, Requests
from shuffler.kube.quantity import amount, thousandths

Quantities = dict[str, str | int]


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


def effective_requests(
    spec: ContainersBody, statuses: Iterable[ContainerStatusBody], *, resize_refused: bool
) -> Requests:
    """A container that is being resized counts with the larger size, unless its node has refused that."""
    running = {status.name: status for status in statuses if status.resources}

    def of(container: ContainerBody) -> dict[str, int]:
        wanted = _wanted(container)
        if (status := running.get(container.name)) and status.resources:
            held = _larger(_parse(status.resources.requests), _parse(status.allocated_resources))
            return held if resize_refused else _larger(wanted, held)
        return wanted

    sidecars: dict[str, int] = {}
    starting: dict[str, int] = {}
    for container in spec.init_containers:
        together = _sum([sidecars, of(container) if _is_sidecar(container) else _wanted(container)])
        starting = _larger(starting, together)
        sidecars = together if _is_sidecar(container) else sidecars
    total = _larger(starting, _sum([sidecars, *map(of, spec.containers)]))
    total |= _parse(spec.resources.requests if spec.resources else None)
    total = _sum([total, _parse(spec.overhead)]) | {"pods": 1000}
    return tuple(sorted((name, amount(name, value)) for name, value in total.items() if value))


def host_ports(spec: ContainersBody) -> tuple[HostPort, ...]:
    containers = (*spec.containers, *filter(_is_sidecar, spec.init_containers))
    ports = (port for container in containers for port in container.ports if port.port)
    return tuple(dict.fromkeys(HostPort(port.protocol, port.port, port.address) for port in ports))


def _is_sidecar(container: ContainerBody) -> bool:
    return container.restart_policy == "Always"


def _wanted(container: ContainerBody) -> dict[str, int]:
    return _parse(container.resources.requests if container.resources else None)


def _parse(quantities: Quantities | None) -> dict[str, int]:
    return {name: thousandths(value) for name, value in quantities.items()} if quantities else {}


def _sum(parts: Sequence[Mapping[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for part in parts:
        for name, value in part.items():
            total[name] = total.get(name, 0) + value
    return total


def _larger(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    if not first or first == second:
        return second
    return first | {name: value for name, value in second.items() if value > first.get(name, 0)}
