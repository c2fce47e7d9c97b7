"""Asks running kube-schedulers whether they have caught up, and have nothing left to try."""

import asyncio
import re
import secrets
from collections.abc import Sequence

import aiohttp
import msgspec

from shuffler.api import keys
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.api import send
from testbed.cluster import Cluster
from testbed.judging.objects import Pod
from testbed.kube_scheduler import KubeScheduler

_PODS = "/api/v1/namespaces/kube-public/pods"  # Out of the record's sight.
_TOO_MANY_CORES = 1_000_000
_POLL_INTERVAL = 0.05
_BUSY = re.compile(
    rb'^scheduler_(pending_pods{queue="(active|backoff)"}|goroutines{operation="binding"}) [1-9]',
    re.MULTILINE,
)


async def probe(cluster: Cluster, schedulers: Sequence[KubeScheduler]) -> list[str]:
    """Gives each a pod that fits nowhere, and returns what they say of it.

    By then each has seen every earlier change to a pod, and has tried the pods that were ahead in its queue.
    """

    async def ask(scheduler: str) -> str:
        name = f"probe-{secrets.token_hex(6)}"
        body = pod_body(name, scheduler, _TOO_MANY_CORES)
        body["metadata"] = {"name": name, "labels": {keys.ROUTE: "false"}}
        await cluster.post(_PODS, body)
        try:
            while True:
                await asyncio.sleep(_POLL_INTERVAL)
                pod = msgspec.convert(await cluster.get(f"{_PODS}/{name}"), Pod)
                if message := pod.condition("PodScheduled").message:
                    return message
        finally:
            await cluster.delete(f"{_PODS}/{name}")

    return await asyncio.gather(*(ask(each.name) for each in schedulers))


async def idle(session: aiohttp.ClientSession, schedulers: Sequence[KubeScheduler]) -> bool:
    """None binds a pod, or has one in its queue or backing off. `session` must have no base URL."""
    for each in schedulers:
        if _BUSY.search(await send(session, "GET", f"https://127.0.0.1:{each.port}/metrics")):
            return False
    return True
