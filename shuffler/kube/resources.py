"""Where each kind of object lives in the API, and how to read it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

from shuffler.api.objects import ApiObject, Kind, Node
from shuffler.kube import node_status, wire

T = TypeVar("T", bound=ApiObject)


@dataclass(frozen=True, slots=True)
class Resource(Generic[T]):
    api_version: str
    kind: str
    plural: str
    body: type[wire.Partial]
    convert: Callable[[Any], T]  # From an instance of `body`.
    namespace: str | None = None
    optional: bool = False  # A cluster without this kind simply has no such objects.
    if_absent: str | None = None  # What to tell the user of a cluster without it.

    @property
    def metadata_only(self) -> bool:
        return self.body is wire.Partial

    def within(self, namespace: str) -> Self:
        return replace(self, namespace=namespace)

    def path(self, name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        path = f"/{root}/{self.api_version}{scope}/{self.plural}"
        if name:
            path += f"/{quote(name, safe='')}"
        return f"{path}/{subresource}" if subresource else path

    def describe(self, name: str = "") -> str:
        """The resource, or one object of it, as messages name it."""
        what = f"{self.plural}/{name}" if name else self.plural
        return f"{what} in namespace {self.namespace}" if self.namespace else what


def _machines(api_version: str, kind: Kind, plural: str) -> Resource[Node]:
    return Resource(
        api_version, kind, plural, wire.Partial, partial(wire.to_node, kind), optional=kind is not Kind.NODE
    )


NODES = _machines("v1", Kind.NODE, "nodes")
NM_NODES = _machines("node.godel.kubewharf.io/v1alpha1", Kind.NM_NODE, "nmnodes")
CNRS = _machines("node.katalyst.kubewharf.io/v1alpha1", Kind.CNR, "customnoderesources")
SCHEDULERS = Resource(
    "scheduling.godel.kubewharf.io/v1alpha1",
    "Scheduler",
    "schedulers",
    wire.SchedulerBody,
    wire.to_scheduler,
    if_absent="the Scheduler CRD is not installed; install it with: kubectl apply -f crds/",
)
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", wire.LeaseBody, wire.to_lease)
NODE_PARTITIONS = Resource(
    "nodeshuffler.io/v1alpha1",
    "NodePartition",
    "nodepartitions",
    wire.PartitionBody,
    wire.to_partition,
    optional=True,
)
# The API server takes Events about cluster-scoped objects in this namespace.
EVENTS = Resource("v1", "Event", "events", wire.Partial, wire.to_object, namespace="default")

BY_KIND = {Kind.NODE: NODES, Kind.NM_NODE: NM_NODES, Kind.CNR: CNRS}
# Some eight times the bytes, so only for a policy that needs a machine's capacity or readiness.
BY_KIND_WITH_STATUS = BY_KIND | {
    kind: replace(BY_KIND[kind], body=node_status.NodeBody, convert=partial(node_status.to_node, kind))
    for kind in (Kind.NODE, Kind.NM_NODE)
}
