"""Kubelets report their status, which changes nothing for the controller."""

import asyncio
import time
from datetime import UTC, datetime

from benchmarks.api import for_each
from benchmarks.bench import Bench
from benchmarks.controller import Controller
from benchmarks.report import Row
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES

_RATE = 200
_SECONDS = 8


async def measure(bench: Bench) -> list[Row]:
    shares, names = [], [node.name for node in await bench.cluster.nodes()]
    with Controller(bench.plane) as controller:
        await controller.wait_until_at_rest()
        plans = await controller.total("shuffler_planning_seconds_count")
        for _ in range(bench.runs):
            before = controller.usage()
            await _send_updates(bench, names)
            after = controller.usage()
            if after.seconds - before.seconds > 1.05 * _SECONDS:
                raise ShufflerError(f"the API server could not take {_RATE} updates a second")
            shares.append(100 * (after.cpu_seconds - before.cpu_seconds) / (after.seconds - before.seconds))
        if await controller.total("shuffler_planning_seconds_count") > plans or await controller.writes():
            raise ShufflerError("status updates caused a plan or a write")
    return [
        Row(
            f"{_RATE} status updates a second: share of a core, with no write or plan", "%", shares, at_most=5
        )
    ]


async def _send_updates(bench: Bench, names: list[str]) -> None:
    started = time.monotonic()

    async def update(number: int) -> None:
        await asyncio.sleep(started + number / _RATE - time.monotonic())
        condition = {"type": "Ready", "status": "True", "message": datetime.now(UTC).isoformat()}
        await bench.cluster.patch(
            NODES.path(names[number % len(names)], "status"), {"status": {"conditions": [condition]}}
        )

    await for_each(range(_RATE * _SECONDS), update, 16)
