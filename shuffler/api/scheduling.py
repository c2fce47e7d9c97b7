"""Pods, nodes and volumes, cut down to what the router, the binder and the reports need.

A namespaced object's `name` is `namespace/name` here.
"""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct, field

from shuffler.api.objects import ApiObject

Amounts = Mapping[str, int]  # CPU in millicores, and all else in whole units.
Requests = tuple[tuple[str, int], ...]  # The same, without zeros. A pod also requests one of `pods`.

NODE_NAME = "(name)"  # As the key of a `Match`. No label can have it.
ANY_ADDRESS = "0.0.0.0"


class Match(Struct, frozen=True, gc=False):
    """One requirement of a node selector or of a label selector."""

    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist, Gt or Lt
    values: tuple[str, ...] = ()


NodeSelector = tuple[tuple[Match, ...], ...]  # Terms, of which a node must meet one in full.


class Taint(Struct, frozen=True, gc=False):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Struct, frozen=True, gc=False):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        matches = self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)
        return matches and self.key in ("", taint.key) and self.effect in ("", taint.effect)


class HostPort(Struct, frozen=True, gc=False):
    protocol: str
    port: int
    address: str


class PendingState(StrEnum):
    """Of a pod that waits for a member of a group."""

    QUEUED = "queued"  # It is up to its scheduler.
    REFUSED = "refused"  # By the binder. Its scheduler tries again.
    FITS_NOWHERE = "fits_nowhere"  # Its scheduler has marked it Unschedulable.
    ORPHANED = "orphaned"  # No live member serves its scheduler name.


class Wait(Struct, frozen=True, cache_hash=True, weakref=True):
    """For whom a pod waits, and how its last try ended. It keeps that mark while it is retried."""

    scheduler_name: str
    routed_from: str = ""
    unschedulable: bool = False
    refused: bool = False  # By the binder.


class PodSummary(ApiObject, frozen=True, gc=False):
    """Its size is bounded, whatever the pod's."""

    created: str = ""  # As the API writes it, which sorts by time.
    wait: Wait | None = None  # None if it is bound, gated, terminating or finished.
    unrouted_name: str = ""  # Its scheduler name, unless it was routed or is exempt.


class PodDetails(PodSummary, frozen=True, gc=False):
    scheduler_name: str = ""
    node: str = ""
    nominated_node: str = ""
    gated: bool = False
    routed_from: str = ""
    routed_by: str = ""  # Version 0.1 wrote neither this nor the next.
    routed_to: str = ""
    message: str = ""  # Why its scheduler has not bound it.
    refusal: str = ""  # The binder's words in that.
    binder_away: bool = False  # It says that the binder did not answer.


class NodeSummary(ApiObject, frozen=True, gc=False):
    allocatable: Amounts = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()  # Those that keep pods away. A cordon is one.


class ClaimSummary(ApiObject, frozen=True, gc=False):
    volume: str = ""
    bound: bool = False
    selected_node: str = ""
    single_pod: bool = False  # It is ReadWriteOncePod.
    provisioner: str = ""


class VolumeSummary(ApiObject, frozen=True, gc=False):
    driver: str = ""  # The CSI driver that attaches it.
    claim: str = ""  # As `namespace/name`.
    place: Match | None = None  # While it has no claim: its node affinity, if that is one label and value.


def selects(selector: tuple[Match, ...], labels: Mapping[str, str]) -> bool:
    """For a label selector."""
    return all(
        (labels.get(each.key) in each.values if each.values else each.key in labels)
        == (each.operator in ("In", "Exists"))
        for each in selector
    )
