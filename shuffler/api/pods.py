"""Pods, cut down to what tells for whom they wait, and why. A pod's `name` is `namespace/name`."""

from enum import StrEnum

from msgspec import Struct

from shuffler.api.objects import ApiObject

DEFAULT_SCHEDULER = "default-scheduler"
MIRROR = "kubernetes.io/config.mirror"  # An annotation of the pods that a kubelet runs from a file.


class Rule(StrEnum):
    """By which the router chose a pod's scheduler. The first four only ever choose the cluster's own."""

    OUTSIDE = "outside"
    NAMESPACE = "namespace"
    PERCENT = "percent"
    PORTS = "ports"
    DEVICES = "devices"
    KEY = "key"
    TOPOLOGY = "topology"
    PREEMPTOR = "preemptor"
    FULL = "full"
    TURN = "turn"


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
    unanswered: bool = False  # By the binder.


class PodSummary(ApiObject, frozen=True, gc=False):
    """Its size is bounded, whatever the pod's."""

    created: str = ""  # As the API writes it, which sorts by time.
    wait: Wait | None = None  # None if it is bound, gated, terminating or finished.
    unrouted_name: str = ""  # Its scheduler name, unless it was routed or is exempt.
    gated: bool = False


class PodDetails(PodSummary, frozen=True, gc=False):
    scheduler_name: str = ""
    node: str = ""
    nominated_node: str = ""
    routed_from: str = ""
    routed_by: str = ""  # Version 0.1 wrote neither this nor the next.
    routed_to: str = ""
    message: str = ""  # Why its scheduler has not bound it.
    refusal: str = ""  # The binder's words in that.
    scheduler_error: bool = False  # Its last try ended in one.
    in_pod_group: bool = False  # Of Kubernetes' own gang scheduling.
    volume_claims: tuple[str, ...] = ()  # Each is `namespace/name`.
    resource_claims: tuple[str | None, ...] = ()  # None: it has yet to be made from its template.
