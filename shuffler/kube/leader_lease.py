"""The leader Lease as commands see it: where it is, whether anyone holds it, and the pause on it."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime
from http import HTTPStatus

from shuffler.api import keys
from shuffler.api.objects import Lease, Pause
from shuffler.errors import InputError
from shuffler.kube.client import Client, named
from shuffler.kube.election import LEASE_NAME
from shuffler.kube.errors import StatusError
from shuffler.kube.resources import LEASES
from shuffler.runtime.timing import now

POLL = 0.25
USUAL_DURATION = 15


@dataclass(frozen=True, slots=True)
class LeaderLease:
    namespace: str
    lease: Lease | None
    doubt: str | None = None  # Why it may not be the one that was meant.

    def __str__(self) -> str:
        return f"{self.namespace}/{LEASE_NAME}"

    @property
    def pause(self) -> Pause | None:
        return self.lease.pause if self.lease else None


def live_holder(lease: Lease | None, wall_time: datetime) -> str | None:
    """The holder, if by our clock it has renewed in time."""
    if lease is None or not lease.holder or lease.renewed is None:
        return None
    age = abs((wall_time - lease.renewed).total_seconds())
    return lease.holder if age < (lease.duration or USUAL_DURATION) else None


async def leader_leases(client: Client) -> list[Lease] | None:
    """The Leases of our name in all namespaces, or None if we may not look."""
    try:
        return (await client.list(LEASES, named(LEASE_NAME))).items
    except StatusError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return None


async def find_leader_lease(client: Client, namespace: str | None) -> LeaderLease:
    """Without a namespace, look in all of them: a pause on the wrong Lease would stop nothing."""
    if namespace is None:
        found = await leader_leases(client) or []
        used = [
            each for each in found if each.renewed or each.pause or keys.LEADER_STATUS in each.annotations
        ]
        # `resume` leaves an empty Lease. One alone may be the only trace of --no-leader-elect.
        found = [each for each in found if each.holder] or used or (found if len(found) == 1 else [])
        if len(found) > 1:
            namespaces = ", ".join(lease.namespace for lease in found)
            raise InputError(
                f"there is a Lease {LEASE_NAME} in {namespaces}; pick one with --leader-elect-namespace"
            )
        namespace = found[0].namespace if found else client.namespace
    return LeaderLease(namespace, await client.get(LEASES.within(namespace), LEASE_NAME))


async def find_leader_lease_to_read(client: Client, namespace: str | None) -> LeaderLease:
    """A wrong namespace must not hide the leader's pause and policy, so the Lease that is held stands in."""
    found = await find_leader_lease(client, namespace)
    if found.lease:
        return found
    if (elsewhere := await leader_leases(client)) is None:
        hint = "if a controller runs, give its namespace in --leader-elect-namespace"
        return replace(
            found, doubt=f"there is no Lease {found}, and you may not look for it elsewhere; {hint}"
        )
    if held := next((each for each in elsewhere if each.holder), None):
        doubt = f"there is no Lease {found}, but one is held in the namespace {held.namespace}, and is used"
        return LeaderLease(held.namespace, held, doubt)
    return found


async def running_leader(client: Client, first: Lease) -> str | None:
    """Watch for a renewal, for up to a lease duration. Unlike `live_holder`, this trusts no clock."""
    if not first.holder:
        return None
    deadline = now() + (first.duration or USUAL_DURATION)
    while now() < deadline:
        await asyncio.sleep(POLL)
        lease = await client.get(LEASES.within(first.namespace), LEASE_NAME)
        if lease is None or not lease.holder:
            return None
        if lease.renewed != first.renewed:
            return lease.holder
    return None
