"""Which nodes have the binder's taint, by a watch, since one may last for less than a second."""

from typing import Any

import msgspec
from aiohttp import ClientSession, ClientTimeout

from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES


class HeldTaints:
    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self.seen = 0

    async def follow(self, session: ClientSession) -> None:
        """Each watch begins with the nodes as they are."""
        while True:
            async with session.get(f"{NODES.path()}?watch=true", timeout=ClientTimeout()) as response:
                if not response.ok:
                    raise ShufflerError(f"cannot watch the nodes: {await response.text()}")
                async for line in response.content:
                    if (event := msgspec.json.decode(line))["type"] != "ERROR":
                        self.see(event["object"])

    def see(self, node: dict[str, Any]) -> None:
        name = node["metadata"]["name"]
        if any(taint["key"] == keys.HELD for taint in node["spec"].get("taints", ())):
            self.seen += name not in self.nodes
            self.nodes.add(name)
        else:
            self.nodes.discard(name)
