"""What the kubelets would see: every change to a pod, in the order in which etcd stored them.

It adds up CPU requests itself, and uses no code of the binder.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from benchmarks.cluster import PODS
from comparison.api import send
from shuffler.errors import ShufflerError

_RETRY = 0.1


@dataclass(frozen=True)
class SeenPod:
    name: str
    scheduler: str
    cores: int
    node: str
    nominated_node: str
    terminating: bool
    since: float  # When it was first seen with that node, or without one.


class Kubelets:
    def __init__(self, cores: Mapping[str, int]) -> None:
        self._cores = cores  # Of each node.
        self.pods: dict[str, SeenPod] = {}
        self.binds: list[SeenPod] = []
        self.overcommitted: set[str] = set()

    async def follow(self, session: aiohttp.ClientSession) -> None:
        """An API server that has restarted has no history, so then it lists."""
        while True:
            with suppress(ShufflerError, aiohttp.ClientError, TimeoutError):
                listed = msgspec.json.decode(await send(session, "GET", PODS.path()))
                present = {each["metadata"]["name"] for each in listed["items"]}
                self.pods = {name: pod for name, pod in self.pods.items() if name in present}
                for each in listed["items"]:
                    self._see(each)
                await self._watch(session, listed["metadata"]["resourceVersion"])
            await asyncio.sleep(_RETRY)

    async def _watch(self, session: aiohttp.ClientSession, version: str) -> None:
        async with session.get(PODS.path(), params={"watch": "true", "resourceVersion": version}) as events:
            events.raise_for_status()
            async for line in events.content:
                match msgspec.json.decode(line):
                    case {"type": "ADDED" | "MODIFIED", "object": pod}:
                        self._see(pod)
                    case {"type": "DELETED", "object": pod}:
                        del self.pods[pod["metadata"]["name"]]

    def _see(self, body: Any) -> None:
        name, spec = body["metadata"]["name"], body["spec"]
        node, before = spec.get("nodeName", ""), self.pods.get(name)
        self.pods[name] = pod = SeenPod(
            name,
            spec["schedulerName"],
            int(spec["containers"][0]["resources"]["requests"]["cpu"]),
            node,
            body["status"].get("nominatedNodeName", ""),
            "deletionTimestamp" in body["metadata"],
            before.since if before and before.node == node else time.monotonic(),
        )
        if node and not (before and before.node):
            self.binds.append(pod)
            if self.requested()[node] > self._cores[node]:
                self.overcommitted.add(node)

    def requested(self) -> Counter[str]:
        cores = Counter[str]()
        for pod in self.pods.values():
            cores[pod.node] += pod.cores
        return cores


@asynccontextmanager
async def kubelets(session: aiohttp.ClientSession, cores: Mapping[str, int]) -> AsyncIterator[Kubelets]:
    judge = Kubelets(cores)
    async with asyncio.TaskGroup() as tasks:
        following = tasks.create_task(judge.follow(session))
        yield judge
        following.cancel()
