"""Nodes and schedulers come and go under ever new names, while the controller is watched for leaks."""

import asyncio
import itertools
import random
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime

from benchmarks.measuring.controller import Controller
from benchmarks.measuring.leaks import Footprint, trends
from benchmarks.measuring.report import Row, table
from shuffler.errors import ShufflerError
from shuffler.kube.resources import LEASES, NODES, SCHEDULERS
from shuffler.kube.wire import format_micro_time
from testbed.cluster import Cluster, open_cluster
from testbed.control_plane import ControlPlane
from testbed.nodes import node_body
from testbed.programs import control_plane

_NODES = 500
_REPLACEMENTS_PER_SECOND = 3
_SCHEDULER_LIFE = 20  # Seconds between one joining and the next.
_TIMEOUT = "10s"
_LEASES = LEASES.within("default")


async def measure(minutes: float, progress: Callable[[str], None]) -> str:
    with control_plane() as plane:
        return table(_compare(await _sample(plane, minutes, progress)))


async def _sample(plane: ControlPlane, minutes: float, progress: Callable[[str], None]) -> list[Footprint]:
    samples: list[Footprint] = []
    async with open_cluster(plane) as cluster:
        await cluster.add_nodes(_NODES)
        await cluster.add_schedulers(["steady-0", "steady-1"])
        with Controller(plane, f"--scheduler-timeout={_TIMEOUT}") as controller:
            await controller.wait_for_writes(_NODES)
            async with asyncio.TaskGroup() as tasks:
                churn = [tasks.create_task(work(cluster)) for work in (_replace_nodes, _replace_schedulers)]
                end = time.monotonic() + 60 * minutes
                while time.monotonic() < end:
                    await asyncio.sleep(1)
                    samples.append(await controller.footprint())
                    if len(samples) % 300 == 0:
                        progress(f"{(end - time.monotonic()) / 60:.0f} minutes left: {samples[-1]}")
                for task in churn:
                    task.cancel()
            progress(f"{await controller.writes():,} writes in {minutes:g} minutes")
    return samples


def _compare(samples: list[Footprint]) -> list[Row]:
    rows = []
    for trend in trends(samples):
        if trend.leak:
            raise ShufflerError(trend.leak)
        rows.append(Row(f"{trend.name}, early in the churn", trend.unit, trend.early))
        rows.append(Row(f"{trend.name}, at its end", trend.unit, trend.late))
    return rows


async def _replace_nodes(cluster: Cluster) -> None:
    rng, names = random.Random(0), [node.name for node in await cluster.nodes()]
    for number in itertools.count():
        index = rng.randrange(len(names))
        await cluster.delete(NODES.path(names[index]))
        names[index] = f"churned-{number}"
        await cluster.create(NODES, node_body(names[index], full_size=True))
        await asyncio.sleep(1 / _REPLACEMENTS_PER_SECOND)


async def _replace_schedulers(cluster: Cluster) -> None:
    """Each beats on a Lease of its own. Every other one falls silent some time before it is deleted."""
    living: deque[str] = deque()
    for number in itertools.count():
        name = f"passing-{number}"
        await cluster.create(_LEASES, {"metadata": {"name": name}})
        lease = {"namespace": _LEASES.namespace, "name": name}
        await cluster.create(SCHEDULERS, {"metadata": {"name": name}, "spec": {"lease": lease}})
        living.append(name)
        if len(living) > 3:
            oldest = living.popleft()
            await cluster.delete(SCHEDULERS.path(oldest))
            await cluster.delete(_LEASES.path(oldest))
        for _ in range(_SCHEDULER_LIFE):
            for beating in list(living)[number % 2 if len(living) == 3 else 0 :]:
                beat = {"spec": {"renewTime": format_micro_time(datetime.now(UTC))}}
                await cluster.patch(_LEASES.path(beating), beat)
            await asyncio.sleep(1)
