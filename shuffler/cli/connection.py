"""How a one-shot command reaches the cluster."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from shuffler.kube.client import Client
from shuffler.kube.http import connect

_T = TypeVar("_T")


def with_client(kubeconfig: str | None, context: str | None, action: Callable[[Client], Awaitable[_T]]) -> _T:
    async def connected() -> _T:
        async with connect(kubeconfig, context) as connection:
            return await action(Client(connection))

    return asyncio.run(connected())
