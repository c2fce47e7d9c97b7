"""Runs the controller inside a program that already uses the official client."""

import asyncio

from kubernetes.client import Configuration
from kubernetes.config import load_config

from shuffler import Client, NodeShuffler, Settings, connect


async def shuffle(configuration: Configuration) -> None:
    """Runs until it is cancelled."""
    settings = Settings(leader_elect_namespace="kube-system")
    async with connect(configuration=configuration) as connection:
        await NodeShuffler(Client(connection), settings).run()


if __name__ == "__main__":
    load_config()  # type: ignore[no-untyped-call]
    asyncio.run(shuffle(Configuration.get_default_copy()))
