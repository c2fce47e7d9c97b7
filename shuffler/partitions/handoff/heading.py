"""What a pod and its claims say of the node that it is headed for.

From picking a node until the bind, kube-scheduler counts the pod on that node in its own memory only. The
long waits in between leave a trace in the API, except for one at Permit before Kubernetes 1.35.
"""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from http import HTTPStatus

from msgspec import Struct
from msgspec.structs import replace

from shuffler.api.objects import HandoffMode, Scheduler
from shuffler.api.pods import PodDetails
from shuffler.kube.claims import RESOURCE_CLAIMS, VOLUME_CLAIMS, ResourceClaim, VolumeClaim, list_claims
from shuffler.kube.client import Client, field_is
from shuffler.kube.errors import KubeError, StatusError
from shuffler.kube.pods import POD_DETAILS, Body
from shuffler.kube.resources import Resource, T
from shuffler.runtime.logs import Log

log = Log(__name__)


def _without_message(body: Body) -> PodDetails:
    """A scheduler's message may have any length, and every unbound pod of the cluster may be read."""
    return replace(POD_DETAILS.convert(body), message="", refusal="")


PODS = Resource("v1", "Pod", "pods", Body, _without_message)


class Claims(Struct, frozen=True):
    """Read after the pods. None: they could not be read."""

    volumes: Mapping[str, VolumeClaim] | None = {}
    resources: Mapping[str, ResourceClaim] | None = {}


class Doubt(StrEnum):
    """Why a pod may be headed for any node at all."""

    UNMARKED = "it is neither bound nor marked unschedulable"
    RESERVED = "it has reserved a ResourceClaim that does not name its node"
    UNREAD = "its claims cannot be read"


class Heading(Struct, frozen=True, gc=False):
    """With no doubt, the pod may still be among the binds in flight, but then its scheduler is not quiet."""

    pod: str  # namespace/name
    nodes: frozenset[str] = frozenset()  # Those that it is seen to be headed for.
    doubt: Doubt | None = None


def heading_of(pod: PodDetails, claims: Claims) -> Heading | None:
    """None if the pod cannot be headed for a node."""
    if not pod.wait or _lacks_resource_claim(pod, claims):
        return None
    volumes = [(claims.volumes or {}).get(name) for name in pod.volume_claims]
    resources = [(claims.resources or {}).get(name or "") for name in pod.resource_claims]
    reserved = [claim for claim in resources if claim and pod.uid in claim.reserved_for]
    nodes = {
        pod.nominated_node,
        *(claim.waits_on for claim in volumes if claim),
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
        doubt = None if pod.wait.unschedulable or pod.scheduler_error or pod.in_pod_group else Doubt.UNMARKED
    return Heading(pod.name, frozenset(nodes), doubt)


def _lacks_resource_claim(pod: PodDetails, claims: Claims) -> bool:
    """Then PreEnqueue keeps it out of the queue, and leaves no mark on it."""
    for name in pod.resource_claims:
        if name is None:
            return True
        if claims.resources is not None:
            claim = claims.resources.get(name)
            if claim is None or (claim.deleting and pod.uid not in claim.reserved_for):
                return True
    return False


async def read_headings(client: Client, schedulers: Collection[Scheduler]) -> Mapping[str, Heading]:
    """By UID. Claims are read only if a waiting pod has one.

    Only a `Drain` scheduler is known to mark each pod that it has tried, so only its pods can be in doubt.
    """
    names = {name for each in schedulers for name in each.scheduler_names}
    marking = {n for each in schedulers if each.handoff is HandoffMode.DRAIN for n in each.scheduler_names}
    selector = field_is("spec.nodeName", "")
    if len(names) == 1:  # A field selector has no "or".
        selector = f"{field_is('spec.schedulerName', *names)},{selector}"
    unbound = (await client.list(PODS, selector)).items
    pods = [pod for pod in unbound if pod.wait and pod.scheduler_name in names]
    claims = Claims(
        await _claims(client, (pod.volume_claims for pod in pods), VOLUME_CLAIMS),
        await _claims(client, (pod.resource_claims for pod in pods), *RESOURCE_CLAIMS),
    )
    return {
        pod.uid: heading if pod.scheduler_name in marking else replace(heading, doubt=None)
        for pod in pods
        if (heading := heading_of(pod, claims))
    }


async def _claims(
    client: Client, used: Iterable[Iterable[str | None]], *versions: Resource[T]
) -> dict[str, T] | None:
    namespaces = {name.partition("/")[0] for names in used for name in names if name}
    try:
        return await list_claims(client, namespaces, *versions)
    except KubeError as error:
        forbidden = isinstance(error, StatusError) and error.status == HTTPStatus.FORBIDDEN
        fix = {"fix": "apply the manifests of this version, which allow listing them"} if forbidden else {}
        log.recurring(
            "Cannot read claims, so drains wait for each pod that has one", problem=str(error), **fix
        )
        return None
