"""The pods and workloads that still name a scheduler."""

from collections.abc import Collection
from dataclasses import dataclass, field

from shuffler.admin.drain.workloads import PODS, WORKLOADS, PodSource
from shuffler.kube.client import Client, field_is
from shuffler.kube.errors import KubeError


@dataclass(frozen=True, slots=True)
class Dependents:
    found: list[PodSource] = field(default_factory=list)
    unread: dict[str, KubeError] = field(default_factory=dict)  # By the plural of the kind.


async def find_dependents(client: Client, names: Collection[str]) -> Dependents:
    """A bound pod needs no scheduler, and a Deployment stands for its ReplicaSets."""
    dependents = Dependents()
    for resource in (*WORKLOADS, PODS):
        try:
            listing = await client.list(resource, field_is("spec.nodeName", "") if resource is PODS else "")
        except KubeError as error:
            dependents.unread[resource.plural] = error
            continue
        dependents.found.extend(
            each
            for each in listing.items
            if each.scheduler_name in names and not each.over and each.controller != "Deployment"
        )
    return dependents
