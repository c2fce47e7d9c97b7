"""What a program says of itself."""

import asyncio
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from testbed.router import Router


def samples(metrics: bytes, counter: str) -> list[tuple[dict[str, str], int]]:
    """One counter's labels and values. Only its lines are parsed: the API server has thousands more."""
    lines = "\n".join(
        line for line in metrics.decode().splitlines() if line.startswith((counter + "{", counter + " "))
    )
    return [
        (s.labels, int(s.value)) for family in text_string_to_metric_families(lines) for s in family.samples
    ]


async def binds(router: Router) -> Counter[str]:
    return await asyncio.to_thread(router.binds)


async def leads(router: Router) -> bool:
    return await asyncio.to_thread(router.leads)


async def reservations(router: Router) -> int:
    return sum(value for _, value in await scrape(router, "shuffler_reservations"))


async def scrape(router: Router, counter: str) -> list[tuple[dict[str, str], int]]:
    return samples((await asyncio.to_thread(router.get, "/metrics")).encode(), counter)
