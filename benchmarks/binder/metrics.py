"""What a replica says of itself."""

import asyncio
from collections import Counter

from benchmarks.cluster import samples
from shuffler.sandbox.router import Router


async def binds(router: Router) -> Counter[str]:
    return await asyncio.to_thread(router.binds)


async def leads(router: Router) -> bool:
    return await asyncio.to_thread(router.leads)


async def reservations(router: Router) -> int:
    metrics = await asyncio.to_thread(router.get, "/metrics")
    return sum(value for _, value in samples(metrics.encode(), "shuffler_reservations"))
