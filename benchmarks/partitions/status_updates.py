"""Kubelets report their status, which changes nothing for the controller."""

import asyncio
import time
from datetime import UTC, datetime

from benchmarks.measuring.bench import Bench, Benches
from benchmarks.measuring.controller import Controller
from benchmarks.measuring.report import Row
from benchmarks.measuring.usage import Cost, Meter
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES
from testbed.tasks import for_each

RATE = 200
_SECONDS = 8


async def measure(benches: Benches) -> list[Row]:
    costs = []
    for _ in range(benches.runs):
        async with benches.fair() as bench:
            costs.append(await _cost(bench))
    name = f"{RATE} status updates a second: share of a core, with no write or plan"
    return [
        Row(name, "%", [100 * cost.client_cpu / cost.seconds for cost in costs], at_most=3),
        Row("The API server's share", "%", [100 * cost.server_cpu / cost.seconds for cost in costs]),
    ]


async def _cost(bench: Bench) -> Cost:
    names = [node.name for node in await bench.cluster.nodes()]
    with Controller(bench.plane) as controller:
        await controller.wait_until_at_rest()
        plans = await controller.total("shuffler_planning_seconds_count")
        meter = Meter(controller.pid, bench.plane.apiserver_pid)
        await send_updates(bench, names)
        if (cost := meter.read()).seconds > 1.05 * _SECONDS:
            raise ShufflerError(f"the API server could not take {RATE} updates a second")
        if await controller.total("shuffler_planning_seconds_count") > plans or await controller.writes():
            raise ShufflerError("status updates caused a plan or a write")
    return cost


async def send_updates(bench: Bench, names: list[str]) -> None:
    started = time.monotonic()

    async def update(number: int) -> None:
        await asyncio.sleep(started + number / RATE - time.monotonic())
        condition = {"type": "Ready", "status": "True", "message": datetime.now(UTC).isoformat()}
        await bench.cluster.patch(
            NODES.path(names[number % len(names)], "status"), {"status": {"conditions": [condition]}}
        )

    await for_each(range(RATE * _SECONDS), update, 16)
