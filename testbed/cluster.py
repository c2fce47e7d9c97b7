"""Fills the sandbox, and reads back what the API server holds and what it was asked to write."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import aiohttp
import msgspec

from shuffler.kube.pods import POD_DETAILS
from shuffler.kube.resources import NODES, SCHEDULERS, Resource
from testbed.api import JSON, METADATA, METADATA_LIST, PATCHING, connect, send
from testbed.control_plane import ControlPlane
from testbed.metrics import samples
from testbed.nodes import node_body
from testbed.tasks import for_each

PODS = POD_DETAILS.within("default")

_CREATORS = 16
_READS = ("GET", "LIST", "WATCH")


class StoredNode(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    resource_version: str
    annotations: dict[str, str] = {}


class Page(msgspec.Struct):
    class Metadata(msgspec.Struct):
        next_page: str = msgspec.field(default="", name="continue")

    metadata: Metadata


class _NodePage(Page):
    class Item(msgspec.Struct):
        metadata: StoredNode

    items: list[Item] | None = None


@dataclass(frozen=True)
class Cluster:
    """An administrator's requests, in JSON."""

    plane: ControlPlane
    session: aiohttp.ClientSession

    async def get(self, path: str) -> Any:
        return msgspec.json.decode(await send(self.session, "GET", path))

    async def items(self, collection: str) -> list[Any]:
        return list((await self.get(collection))["items"])

    async def post(self, path: str, body: object, accept: str = JSON) -> Any:
        headers = {"Content-Type": JSON, "Accept": accept}
        return msgspec.json.decode(await send(self.session, "POST", path, msgspec.json.encode(body), headers))

    async def create(self, resource: Resource[Any], body: Mapping[str, object]) -> None:
        """It asks for only the metadata back, which spares the API server most of the encoding."""
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        await self.post(resource.path(), typed, METADATA)

    async def patch(self, path: str, patch: Mapping[str, object]) -> None:
        await send(self.session, "PATCH", path, msgspec.json.encode(patch), PATCHING)

    async def delete(self, path: str) -> None:
        await send(self.session, "DELETE", path)

    async def add_schedulers(self, names: Iterable[str]) -> None:
        """Bare ones, which count as always beating."""
        for name in names:
            await self.create(SCHEDULERS, {"metadata": {"name": name}})

    async def set_group(self, schedulers: Iterable[str], group: str) -> None:
        for name in schedulers:
            await self.patch(f"{SCHEDULERS.path(name)}?fieldValidation=Strict", {"spec": {"group": group}})

    async def add_nodes(self, count: int, labels: Callable[[int], Mapping[str, str]] = lambda _: {}) -> None:
        async def create(index: int) -> None:
            await self.create(NODES, node_body(f"node-{index:06}", labels=labels(index), full_size=True))

        await for_each(range(count), create, _CREATORS)

    async def nodes(self, first: int | None = None) -> list[StoredNode]:
        """A consistent list, so the API server's own cache has caught up when it returns."""
        nodes: list[StoredNode] = []
        token = ""
        while True:
            path = f"{NODES.path()}?{urlencode({'limit': first or 2000, 'continue': token})}"
            reply = await send(self.session, "GET", path, headers={"Accept": METADATA_LIST})
            page = msgspec.json.decode(reply, type=_NodePage)
            nodes += (item.metadata for item in page.items or ())
            if first or not (token := page.metadata.next_page):
                return nodes

    async def node_writes(self) -> int:
        """Requests to change a node so far, refused ones included, as the API server counts them."""
        counts = samples(await send(self.session, "GET", "/metrics"), "apiserver_request_total")
        return sum(
            n for labels, n in counts if labels["resource"] == "nodes" and labels["verb"] not in _READS
        )


@asynccontextmanager
async def open_cluster(plane: ControlPlane) -> AsyncIterator[Cluster]:
    async with connect(plane) as session:
        yield Cluster(plane, session)
