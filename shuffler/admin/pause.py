"""The stop button: an annotation on the leader Lease."""

from functools import partial

from shuffler.api import keys
from shuffler.api.objects import Pause
from shuffler.errors import InputError
from shuffler.kube.client import Client, retry_when_busy
from shuffler.kube.election import LEASE_NAME
from shuffler.kube.errors import ConflictError
from shuffler.kube.leader_lease import LeaderLease, find_leader_lease, leader_leases
from shuffler.kube.resources import LEASES


async def set_pause(client: Client, namespace: str | None, pause: Pause | None) -> LeaderLease:
    found = await find_leader_lease(client, namespace)
    leases, annotations = LEASES.within(found.namespace), {keys.PAUSED: pause}
    if found.lease is None:
        if held := [lease.namespace for lease in await leader_leases(client) if lease.holder]:
            raise InputError(f"there is no Lease {found}, but one is held in the namespace {held[0]}")
        if pause is None:
            return found
        try:
            body = {"metadata": {"name": LEASE_NAME, "annotations": annotations}}
            return LeaderLease(found.namespace, await retry_when_busy(partial(client.create, leases, body)))
        except ConflictError:
            pass  # A replica has just created it.
    patch = {"metadata": {"annotations": annotations}}
    return LeaderLease(
        found.namespace, await retry_when_busy(partial(client.patch, leases, LEASE_NAME, patch))
    )
