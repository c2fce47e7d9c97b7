"""The cluster's minor version, for a process that outlasts an upgrade."""

import asyncio

from shuffler.kube.client import Client

_POLL = 300.0


class MinorVersion:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.minor: int | None = None  # The last that the server gave.

    async def read(self) -> None:
        self.minor = await self._client.minor_version() or self.minor

    async def follow(self) -> None:
        """A pod is counted by the new version when it next changes, which one being resized soon does."""
        while True:
            await asyncio.sleep(_POLL)
            await self.read()
