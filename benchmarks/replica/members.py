"""A group whose members are only Schedulers, and Leases that are renewed as kube-scheduler's are."""

import asyncio
import itertools
from datetime import UTC, datetime

from shuffler.kube.resources import LEASES, SCHEDULERS
from shuffler.kube.wire import format_micro_time
from testbed.cluster import Cluster

MEMBERS = [f"scheduler-{index}" for index in range(16)]
GROUP = MEMBERS[0]

_LEASES = LEASES.within("kube-system")
_RENEWAL = 2.0


async def add_members(cluster: Cluster) -> None:
    for name in MEMBERS:
        await cluster.create(_LEASES, {"metadata": {"name": name}, "spec": _lease(name)})
        spec = {"group": GROUP, "lease": {"namespace": _LEASES.namespace, "name": name}, "labelNodes": True}
        await cluster.create(SCHEDULERS, {"metadata": {"name": name}, "spec": spec})


async def renew_leases(cluster: Cluster) -> None:
    for name in itertools.cycle(MEMBERS):
        await asyncio.sleep(_RENEWAL / len(MEMBERS))
        await cluster.patch(_LEASES.path(name), {"spec": _lease(name)})


def _lease(holder: str) -> dict[str, object]:
    renewed = format_micro_time(datetime.now(UTC))
    return {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed}
