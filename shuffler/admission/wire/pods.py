"""The fields of a pod that only admission reads, in a review as in a watch.

Terms omit their defaults, so that their size as JSON is no more than the API server's.
"""

from collections.abc import Mapping

from msgspec import Struct

from shuffler.admission.values import ANY_ADDRESS, Toleration
from shuffler.api.selector import Match, NodeSelector
from shuffler.kube import pods
from shuffler.kube.wire import NodeSelectorBody

Quantities = dict[str, str | int]

_REQUIRED = {"required": "requiredDuringSchedulingIgnoredDuringExecution"}


class Resources(Struct, gc=False):
    requests: Quantities | None = None


class Port(Struct, rename={"port": "hostPort", "address": "hostIP"}, gc=False):
    protocol: str = "TCP"
    port: int = 0
    address: str = ANY_ADDRESS


class Container(Struct, rename="camel", gc=False):
    name: str = ""
    resources: Resources | None = None
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """For an init container."""
        return self.restart_policy == "Always"


class _LabelSelector(Struct, rename="camel", omit_defaults=True, gc=False):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Match, ...] = ()

    def read(self) -> tuple[Match, ...]:
        return (*equal_to(self.match_labels), *self.match_expressions)


class Term(Struct, rename="camel", omit_defaults=True, gc=False):
    """Of a pod affinity or anti-affinity."""

    topology_key: str = ""
    label_selector: _LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selector: _LabelSelector | None = None

    def own_matches(self, labels: Mapping[str, str]) -> tuple[Match, ...]:
        """What `matchLabelKeys` adds to the selector of a pod with these labels."""
        return equal_to({key: labels[key] for key in self.match_label_keys if key in labels})


class SpreadTerm(Term, rename="camel"):
    when_unsatisfiable: str = ""
    max_skew: int = 1
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class _NodeAffinity(Struct, rename=_REQUIRED, frozen=True):
    required: NodeSelectorBody | None = None


class _PodAffinity(Struct, rename=_REQUIRED, frozen=True):
    required: tuple[Term, ...] = ()


class _Affinity(Struct, rename="camel", frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class Spec(pods.Spec, rename="camel"):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    overhead: Quantities | None = None
    resources: Resources | None = None
    priority: int = 0
    preemption_policy: str = ""
    tolerations: tuple[Toleration, ...] = ()
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    topology_spread_constraints: tuple[SpreadTerm, ...] = ()

    @property
    def together(self) -> tuple[Term, ...]:
        return self.affinity.pod_affinity.required

    @property
    def apart(self) -> tuple[Term, ...]:
        return self.affinity.pod_anti_affinity.required

    @property
    def hard_spreads(self) -> list[SpreadTerm]:
        every = self.topology_spread_constraints
        return [each for each in every if each.when_unsatisfiable == "DoNotSchedule"]

    def node_selectors(self) -> tuple[NodeSelector, ...]:
        by_labels = ((equal_to(self.node_selector),),) if self.node_selector else ()
        required = self.affinity.node_affinity.required
        return (*by_labels, required.read()) if required else by_labels

    def host_ports(self, *, of_sidecars: bool = True) -> list[Port]:
        sidecars = (each for each in self.init_containers if of_sidecars and each.is_sidecar)
        return [port for container in (*self.containers, *sidecars) for port in container.ports if port.port]


class ContainerStatus(Struct, rename="camel", gc=False):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: Quantities | None = None


class Status(pods.Status, rename="camel"):
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Resources | None = None
    allocated_resources: Quantities | None = None


def equal_to(labels: Mapping[str, str]) -> tuple[Match, ...]:
    return tuple(Match(key, "In", (value,)) for key, value in labels.items())
