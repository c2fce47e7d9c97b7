"""Stands in for the list and watch of nodes too, so that a cluster of any size is there at once."""

import asyncio
import contextlib
from collections.abc import Sequence

import msgspec
from aiohttp import web

from benchmarks.measuring.pods.population import NODE_TYPES, node_name
from shuffler.api import keys
from shuffler.kube.resources import NODES
from testbed.cluster import Cluster
from testbed.nodes import node_body

ZONE, TYPE = "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type"
ZONES = 3

_STATUS_PERIOD = 300.0  # Of a kubelet whose node does not change.
_NAME, _ZONE, _TYPE, _OWNER, _UID, _VERSION = (f"blank-{number}" for number in range(6))


async def take_node_sample(cluster: Cluster, group: str) -> str:
    """As the real server returns a node that has an owner. Leaves no node behind."""
    labels = {ZONE: _ZONE, TYPE: _TYPE, keys.LABEL: _OWNER, keys.GROUP: group}
    body = node_body(_NAME, labels=labels, annotations={keys.OWNER: _OWNER}, full_size=True)
    node = await cluster.post(NODES.path(), body)
    await cluster.delete(NODES.path(_NAME))
    node["metadata"] |= {"uid": _UID, "resourceVersion": _VERSION}
    return msgspec.json.encode(node).decode()


class Nodes:
    def __init__(self, sample: str, count: int, owners: Sequence[str]) -> None:
        self._sample, self._count, self._owners = sample, count, owners
        self._version = 1

    async def serve(self, request: web.Request) -> web.StreamResponse:
        return await self._watch(request) if "watch" in request.query else self._page(request)

    def _page(self, request: web.Request) -> web.Response:
        start = int(request.query.get("continue", 0))
        end = min(start + int(request.query["limit"]), self._count)
        metadata = f'{{"resourceVersion":"{self._version}","continue":"{end if end < self._count else ""}"}}'
        items = ",".join(map(self._json, range(start, end)))
        return web.Response(
            text=f'{{"metadata":{metadata},"items":[{items}]}}', content_type="application/json"
        )

    async def _watch(self, request: web.Request) -> web.StreamResponse:
        """The nodes post their status in turn."""
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        with contextlib.suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while True:
                    await asyncio.sleep(_STATUS_PERIOD / self._count)
                    self._version += 1
                    node = self._json(self._version % self._count)
                    await response.write(f'{{"type":"MODIFIED","object":{node}}}\n'.encode())
        return response

    def _json(self, number: int) -> str:
        text = self._sample
        for blank, value in {
            _NAME: node_name(number),
            _ZONE: f"zone-{number % ZONES}",
            _TYPE: f"type-{number % NODE_TYPES}",
            _OWNER: self._owners[number % len(self._owners)],
            _UID: f"{number:08x}-0000-4000-a000-000000000000",
            _VERSION: str(self._version),
        }.items():
            text = text.replace(blank, value)
        return text
