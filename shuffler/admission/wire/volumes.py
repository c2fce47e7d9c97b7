"""Volumes and CSINodes, with what limits the pods that can use them."""

import msgspec
from msgspec import Struct

from shuffler.admission.values import AttachLimits, VolumeSummary
from shuffler.api.selector import LONGEST_NAME, Match
from shuffler.kube import wire
from shuffler.kube.resources import Resource


class _Source(Struct):
    driver: str = ""


class _NodeAffinity(Struct):
    required: wire.NodeSelectorBody | None = None


class _VolumeSpec(Struct, rename="camel"):
    claim_ref: wire.Metadata | None = None
    node_affinity: _NodeAffinity | None = None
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

    @property
    def place(self) -> Match | None:
        required = self.node_affinity.required if self.node_affinity else None
        match required.read() if required else ():
            case [[Match(operator="In", values=[_]) as only]]:
                return only
        return None


class _Volume(wire.Partial):
    spec: _VolumeSpec = msgspec.field(default_factory=_VolumeSpec)


class _Allocatable(Struct):
    count: int | None = None


class _Driver(Struct):
    name: str = ""
    allocatable: _Allocatable = msgspec.field(default_factory=_Allocatable)


class _CsiNodeSpec(Struct):
    drivers: list[_Driver] | None = None


class _CsiNode(wire.Partial):
    spec: _CsiNodeSpec = msgspec.field(default_factory=_CsiNodeSpec)


def _to_volume(body: _Volume) -> VolumeSummary:
    spec, ref = body.spec, body.spec.claim_ref
    return VolumeSummary(
        *body.metadata.reference,
        driver=spec.driver,
        claim=f"{ref.namespace[:LONGEST_NAME]}/{ref.name[:LONGEST_NAME]}" if ref else "",
        place=None if ref else spec.place,
    )


def _to_attach_limits(body: _CsiNode) -> AttachLimits:
    counts = {each.name: each.allocatable.count for each in body.spec.drivers or ()}
    volumes = tuple((driver, count) for driver, count in counts.items() if count is not None)
    return AttachLimits(*body.metadata.reference, volumes=volumes)


ATTACH_LIMITS = Resource("storage.k8s.io/v1", "CSINode", "csinodes", _CsiNode, _to_attach_limits)
VOLUME_SUMMARIES = Resource("v1", "PersistentVolume", "persistentvolumes", _Volume, _to_volume)
