"""Pods and nodes as the API server stores them, with the fields that the judge reads."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from functools import cache

from msgspec import Struct

_UNITS: dict[str, Decimal | int] = {"m": Decimal("0.001"), "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_UNITS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


@cache
def _thousandths(quantity: str) -> int:
    number = quantity.rstrip("".join(_UNITS))
    return int(1000 * Decimal(number) * _UNITS.get(quantity.removeprefix(number), 1))


def amounts(quantities: Mapping[str, str]) -> Counter[str]:
    """In thousandths."""
    return Counter({resource: _thousandths(quantity) for resource, quantity in quantities.items()})


class _Fields(Struct, rename="camel", frozen=True, kw_only=True):
    pass


class Metadata(_Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[_Fields, ...] = ()
    deletion_grace_period_seconds: int | None = None


class Stored(_Fields, frozen=True):
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def labels(self) -> Mapping[str, str]:
        return self.metadata.labels


class Requirement(_Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        present, listed = self.key in labels, labels.get(self.key) in self.values
        return {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[
            self.operator
        ]


class Selector(_Fields, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            each.matches(labels) for each in self.match_expressions
        )


class Term(_Fields, frozen=True):
    """Of a pod affinity, an anti-affinity or a spread. It selects pods of its own pod's namespace."""

    topology_key: str
    label_selector: Selector
    max_skew: int = 0
    when_unsatisfiable: str = ""


class _PodAffinity(_Fields, frozen=True):
    required_during_scheduling_ignored_during_execution: tuple[Term, ...] = ()


class _NodeSelector(_Fields, frozen=True):
    node_selector_terms: tuple[Selector, ...] = (Selector(),)


class _NodeAffinity(_Fields, frozen=True):
    required_during_scheduling_ignored_during_execution: _NodeSelector = _NodeSelector()


class _Affinity(_Fields, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Resources(_Fields, frozen=True):
    requests: dict[str, str] = {}


class _Port(_Fields, frozen=True):
    host_port: int = 0


class _Container(_Fields, frozen=True):
    resources: _Resources = _Resources()
    ports: tuple[_Port, ...] = ()


class _Claim(_Fields, frozen=True):
    claim_name: str = ""


class _Volume(_Fields, frozen=True):
    persistent_volume_claim: _Claim = _Claim()


class _PodSpec(_Fields, frozen=True):
    scheduler_name: str = ""
    node_name: str = ""
    priority: int = 0
    containers: tuple[_Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: _Affinity = _Affinity()
    topology_spread_constraints: tuple[Term, ...] = ()


class Condition(_Fields, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class _PodStatus(_Fields, frozen=True):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()


class _NodeStatus(_Fields, frozen=True):
    allocatable: dict[str, str] = {}


class _NodeSpec(_Fields, frozen=True):
    unschedulable: bool = False


class Node(Stored, frozen=True):
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()


class Pod(Stored, frozen=True):
    spec: _PodSpec
    status: _PodStatus = _PodStatus()

    @property
    def workload(self) -> str:
        return self.labels.get("app", self.name)

    @property
    def requests(self) -> Counter[str]:
        return sum((amounts(each.resources.requests) for each in self.spec.containers), Counter(pods=1000))

    @property
    def host_ports(self) -> set[int]:
        return {port.host_port for each in self.spec.containers for port in each.ports} - {0}

    @property
    def claims(self) -> set[str]:
        return {each.persistent_volume_claim.claim_name for each in self.spec.volumes} - {""}

    @property
    def affinity(self) -> tuple[Term, ...]:
        return self.spec.affinity.pod_affinity.required_during_scheduling_ignored_during_execution

    @property
    def anti_affinity(self) -> tuple[Term, ...]:
        return self.spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution

    @property
    def spreads(self) -> list[Term]:
        """The hard ones."""
        spreads = self.spec.topology_spread_constraints
        return [each for each in spreads if each.when_unsatisfiable == "DoNotSchedule"]

    def selects(self, node: Node) -> bool:
        required = self.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        return self.spec.node_selector.items() <= node.labels.items() and any(
            term.matches(node.labels) for term in required.node_selector_terms
        )

    def condition(self, kind: str) -> Condition:
        return next((each for each in self.status.conditions if each.type == kind), Condition(kind))


class Claim(Stored, frozen=True):
    class Spec(_Fields, frozen=True):
        access_modes: tuple[str, ...] = ()

    class Status(_Fields, frozen=True):
        phase: str = ""

    spec: Spec
    status: Status
