"""Claims, volumes and storage classes, with what ties a pod to some nodes."""

from collections.abc import Mapping
from itertools import product

import msgspec
from msgspec import Struct

from shuffler.api.binding import AttachLimits
from shuffler.api.scheduling import ClaimSummary, Match, NodeSelector, StorageClassSummary, VolumeSummary
from shuffler.api.selector import LONGEST_NAME
from shuffler.kube import wire
from shuffler.kube.claims import BIND_COMPLETED, SELECTED_NODE
from shuffler.kube.resources import Resource
from shuffler.kube.scheduling.selectors import NodeSelectorBody

_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"  # It wins over the field.
_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
# Each label of a volume, with the one that a node may have instead.
_ZONE_LABELS = {
    "topology.kubernetes.io/zone": None,
    "topology.kubernetes.io/region": None,
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_IN_NO_ZONE = tuple(Match(key, "DoesNotExist") for key in _ZONE_LABELS)


class _ClaimSpec(Struct, rename="camel"):
    volume_name: str = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()


class _ClaimStatus(Struct):
    phase: str = ""


class _Claim(wire.Partial):
    spec: _ClaimSpec = msgspec.field(default_factory=_ClaimSpec)
    status: _ClaimStatus = msgspec.field(default_factory=_ClaimStatus)


class _VolumeAffinity(Struct):
    required: NodeSelectorBody | None = None


class _Source(Struct):
    driver: str = ""


class _VolumeSpec(Struct, rename="camel"):
    node_affinity: _VolumeAffinity = msgspec.field(default_factory=_VolumeAffinity)
    csi: _Source | None = None
    aws_elastic_block_store: _Source | None = None
    azure_disk: _Source | None = None
    cinder: _Source | None = None
    gce_persistent_disk: _Source | None = None
    portworx_volume: _Source | None = None

    @property
    def driver(self) -> str:
        """Kubernetes hands the older kinds of volume to CSI drivers too."""
        migrated = {
            "ebs.csi.aws.com": self.aws_elastic_block_store,
            "disk.csi.azure.com": self.azure_disk,
            "cinder.csi.openstack.org": self.cinder,
            "pd.csi.storage.gke.io": self.gce_persistent_disk,
            "pxd.portworx.com": self.portworx_volume,
        }
        return self.csi.driver if self.csi else next((name for name, has in migrated.items() if has), "")


class _Volume(wire.Partial):
    spec: _VolumeSpec = msgspec.field(default_factory=_VolumeSpec)


class _StorageClass(wire.Partial, rename="camel"):
    volume_binding_mode: str = ""


class _Allocatable(Struct):
    count: int | None = None


class _Driver(Struct):
    name: str = ""
    allocatable: _Allocatable = msgspec.field(default_factory=_Allocatable)


class _CsiNodeSpec(Struct):
    drivers: list[_Driver] | None = None


class _CsiNode(wire.Partial):
    spec: _CsiNodeSpec = msgspec.field(default_factory=_CsiNodeSpec)


def _to_claim(body: _Claim) -> ClaimSummary:
    metadata, annotations = body.metadata, body.metadata.annotations or {}
    return ClaimSummary(
        f"{metadata.namespace}/{metadata.name}",
        metadata.uid,
        metadata.resource_version,
        volume=body.spec.volume_name,
        bound=bool(body.spec.volume_name) and BIND_COMPLETED in annotations,
        storage_class=annotations.get(_STORAGE_CLASS, body.spec.storage_class_name)[:LONGEST_NAME],
        selected_node=annotations.get(SELECTED_NODE, "")[:LONGEST_NAME],
        unusable=metadata.deletion_timestamp is not None or body.status.phase == "Lost",
        single_pod="ReadWriteOncePod" in body.spec.access_modes,
        provisioner=annotations.get(_PROVISIONER, "")[:LONGEST_NAME],
    )


def _to_volume(body: _Volume) -> VolumeSummary:
    metadata, required = body.metadata, body.spec.node_affinity.required
    selector = required.read(fields=False) if required else None  # kube-scheduler compares only labels here.
    if zones := _zones(metadata.labels or {}):
        selector = (
            zones if selector is None else tuple(one + other for one, other in product(selector, zones))
        )
    return VolumeSummary(
        metadata.name, metadata.uid, metadata.resource_version, selector=selector, driver=body.spec.driver
    )


def _zones(labels: Mapping[str, str]) -> NodeSelector | None:
    """A volume's zone and region labels tie it too, except on a node that has none of them."""
    choices: list[list[tuple[Match, ...]]] = []
    for key, newer in _ZONE_LABELS.items():
        if all(values := tuple(labels.get(key, "").split("__"))):
            choices.append([(Match(key, "In", values),)])
            if newer:
                choices[-1].append((Match(key, "DoesNotExist"), Match(newer, "In", values)))
    return (_IN_NO_ZONE, *(sum(parts, ()) for parts in product(*choices))) if choices else None


def _to_storage_class(body: _StorageClass) -> StorageClassSummary:
    metadata, waits = body.metadata, body.volume_binding_mode == "WaitForFirstConsumer"
    return StorageClassSummary(
        metadata.name, metadata.uid, metadata.resource_version, waits_for_consumer=waits
    )


def _to_attach_limits(body: _CsiNode) -> AttachLimits:
    metadata, counts = body.metadata, {each.name: each.allocatable.count for each in body.spec.drivers or ()}
    volumes = tuple((driver, count) for driver, count in counts.items() if count is not None)
    return AttachLimits(metadata.name, metadata.uid, metadata.resource_version, volumes=volumes)


ATTACH_LIMITS = Resource("storage.k8s.io/v1", "CSINode", "csinodes", _CsiNode, _to_attach_limits)
CLAIM_SUMMARIES = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", _Claim, _to_claim)
VOLUME_SUMMARIES = Resource("v1", "PersistentVolume", "persistentvolumes", _Volume, _to_volume)
STORAGE_CLASS_SUMMARIES = Resource(
    "storage.k8s.io/v1", "StorageClass", "storageclasses", _StorageClass, _to_storage_class
)
