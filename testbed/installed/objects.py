"""An administrator's requests, in JSON."""

from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec

from testbed.api import send
from testbed.control_plane import ControlPlane

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
SCHEDULERS = "/apis/scheduling.godel.kubewharf.io/v1alpha1/schedulers"


@dataclass(frozen=True)
class Api:
    plane: ControlPlane
    session: aiohttp.ClientSession

    async def get(self, path: str) -> Any:
        return msgspec.json.decode(await send(self.session, "GET", path))

    async def items(self, collection: str) -> list[Any]:
        return list((await self.get(collection))["items"])

    async def create(self, collection: str, body: object) -> Any:
        return await self._write("POST", collection, body, "application/json")

    async def patch(self, path: str, body: object) -> Any:
        return await self._write("PATCH", path, body, "application/merge-patch+json")

    async def delete(self, path: str) -> None:
        await send(self.session, "DELETE", path)

    async def _write(self, method: str, path: str, body: object, kind: str) -> Any:
        reply = await send(self.session, method, path, msgspec.json.encode(body), {"Content-Type": kind})
        return msgspec.json.decode(reply)
