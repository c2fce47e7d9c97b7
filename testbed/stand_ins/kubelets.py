"""Stands in for the kubelets: it starts the pods of workloads, and ends a pod when its grace period is over.

It rejects no pod, so a double booking stays for the judge to find.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import aiohttp

from shuffler.errors import ShufflerError
from testbed.api import PATCHING
from testbed.judging.objects import Pod
from testbed.judging.record import NEVER, Life, Record
from testbed.tasks import background

_RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_MERGING = PATCHING | {"Content-Type": "application/strategic-merge-patch+json"}
_OVERTAKEN = (404, 409, 422)  # The pod is gone, or another has its name.


@contextlib.asynccontextmanager
async def kubelets(session: aiohttp.ClientSession, record: Record) -> AsyncIterator[None]:
    """A bare pod stays Pending on its node, since nobody waits for it to run."""
    started, ending = set[Life](), set[Life]()

    async def write(method: str, pod: Pod, suffix: str, body: object, after: float = 0) -> None:
        await asyncio.sleep(after)
        path = f"/api/v1/namespaces/{pod.metadata.namespace}/pods/{pod.name}{suffix}"
        headers = _MERGING if method == "PATCH" else None
        async with session.request(method, path, json=body, headers=headers) as response:
            if not response.ok and response.status not in _OVERTAKEN:
                raise ShufflerError(f"{method} {path} failed: {await response.text()}")
            await response.read()

    def notice(life: Life) -> None:
        pod, same = life.pod, {"uid": life.pod.metadata.uid}
        if not life.node or life.gone < NEVER or life in ending:
            return
        if grace := pod.metadata.deletion_grace_period_seconds:
            ending.add(life)
            start(write("DELETE", pod, "", {"gracePeriodSeconds": 0, "preconditions": same}, grace))
        elif pod.metadata.owner_references and life not in started:
            started.add(life)
            start(write("PATCH", pod, "/status", {"metadata": same, "status": _RUNNING}))

    async with background() as start:
        record.listeners.append(notice)
        try:
            yield
        finally:
            record.listeners.remove(notice)
