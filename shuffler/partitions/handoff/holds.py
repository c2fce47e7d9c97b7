"""What a pod and its claims say of the node that kube-scheduler may be holding for it.

From picking a node until the bind, kube-scheduler counts the pod on that node in its own memory only. The
long waits in between leave a trace in the API, except for one at Permit before Kubernetes 1.35.
"""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from shuffler.kube.claims import Key, ResourceClaim, VolumeClaim
from shuffler.kube.waiting_pods import Pod


class Claims(Struct, frozen=True):
    """Read after the pods. None: they could not be read."""

    volumes: Mapping[Key, VolumeClaim] | None = {}
    resources: Mapping[Key, ResourceClaim] | None = {}


class Doubt(StrEnum):
    """Why a pod may be holding any node at all."""

    UNMARKED = "it is neither bound nor marked unschedulable"
    RESERVED = "it has reserved a ResourceClaim that does not name its node"
    UNREAD = "its claims cannot be read"


class Hold(Struct, frozen=True, gc=False):
    """With no doubt, the pod may still be among the binds in flight, but then its scheduler is not quiet."""

    pod: str  # namespace/name
    nodes: frozenset[str] = frozenset()  # Those that it is seen to hold.
    doubt: Doubt | None = None


def hold_of(pod: Pod, claims: Claims) -> Hold | None:
    """None if the pod cannot be holding a node."""
    if not pod.waiting or _lacks_resource_claim(pod, claims):
        return None
    volumes = [(claims.volumes or {}).get((pod.namespace, name)) for name in pod.volume_claims]
    resources = [(claims.resources or {}).get((pod.namespace, name or "")) for name in pod.resource_claims]
    reserved = [claim for claim in resources if claim and pod.uid in claim.reserved_for]
    nodes = {
        pod.nominated_node,
        # A bound claim names the node of its first pod, which may be long gone.
        *(claim.selected_node for claim in volumes if claim and not claim.bound),
        *(node for claim in reserved for node in claim.nodes),
    } - {""}

    if (volumes and claims.volumes is None) or (resources and claims.resources is None):
        doubt = Doubt.UNREAD
    elif nodes:
        doubt = None
    elif reserved:
        doubt = Doubt.RESERVED
    else:
        # An incomplete gang is never tried. Every release with pod groups nominates a pod at Permit.
        doubt = None if pod.unschedulable or pod.scheduler_error or pod.in_pod_group else Doubt.UNMARKED
    return Hold(f"{pod.namespace}/{pod.name}", frozenset(nodes), doubt)


def _lacks_resource_claim(pod: Pod, claims: Claims) -> bool:
    """Then PreEnqueue keeps it out of the queue, and leaves no mark on it."""
    for name in pod.resource_claims:
        if name is None:
            return True
        if claims.resources is not None:
            claim = claims.resources.get((pod.namespace, name))
            if claim is None or (claim.deleting and pod.uid not in claim.reserved_for):
                return True
    return False
