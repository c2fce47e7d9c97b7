"""What a replica says of itself."""

import asyncio
from collections import Counter

from benchmarks.cluster import samples
from shuffler.sandbox.router import Router


async def binds(router: Router) -> Counter[str]:
    """By result, without zeros."""
    counts = Counter[str]()
    for labels, count in await _read(router, "shuffler_binds_total"):
        counts[labels["result"]] += count
    return +counts


async def leads(router: Router) -> bool:
    return any(value for _, value in await _read(router, "leader_election_master_status"))


async def reservations(router: Router) -> int:
    return sum(value for _, value in await _read(router, "shuffler_reservations"))


async def _read(router: Router, name: str) -> list[tuple[dict[str, str], int]]:
    return samples((await asyncio.to_thread(router.get, "/metrics")).encode(), name)
