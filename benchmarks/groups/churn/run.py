"""Pods and members of a group come and go, while leaks, overcommitted nodes and waits are watched."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.groups.churn.load import Load, node_bodies
from benchmarks.groups.churn.members import Members
from benchmarks.groups.churn.outcome import Outcome
from benchmarks.measuring.controller import Controller, start_controller
from benchmarks.measuring.leaks import Footprint
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES
from shuffler.sandbox.waiting import enter_together
from testbed.cluster import open_cluster
from testbed.judging.record import recording
from testbed.programs import GROUP, control_plane
from testbed.router import Router
from testbed.workload import first_failure


def measure(minutes: float, progress: Callable[[str], None]) -> str:
    """A run that fails shows its tables through `progress` first."""
    outcome = asyncio.run(_run(minutes, progress))
    for line in outcome.misses():
        progress(line)
    if faults := outcome.faults():
        progress(outcome.tables())
        raise ShufflerError("; ".join(faults))
    return outcome.tables()


async def _run(minutes: float, progress: Callable[[str], None]) -> Outcome:
    nodes = node_bodies()
    with control_plane() as plane, ExitStack() as stack:
        async with open_cluster(plane) as cluster, recording(cluster.session) as record:
            members = Members(plane, stack)
            for node in nodes:
                await cluster.create(NODES, node)
            await members.start()
            controller = await start_controller(plane, stack, len(nodes))
            (router,) = await enter_together(stack, Router(plane, [GROUP]))

            load = Load(cluster, record)
            outcome = Outcome(record, load, members, began=time.monotonic())

            def tell(message: str) -> None:
                progress(f"At {time.monotonic() - outcome.began:.0f} s: {message}")

            try:
                async with asyncio.TaskGroup() as tasks:
                    running = [tasks.create_task(job) for job in (load.run(), members.run(tell))]
                    await _sample(outcome, controller, router, minutes, tell)
                    for task in running:
                        task.cancel()
            except ExceptionGroup as error:
                outcome.failure = str(first_failure(error))
                if not isinstance(first_failure(error), ShufflerError):
                    progress(outcome.tables())
                    raise
    return outcome


async def _sample(
    outcome: Outcome, controller: Controller, router: Router, minutes: float, tell: Callable[[str], None]
) -> None:
    try:
        for second in range(1, round(60 * minutes) + 1):
            await asyncio.sleep(outcome.began + second - time.monotonic())
            footprints = await controller.footprint(), await asyncio.to_thread(_footprint, router)
            if outcome.members.usual_size:
                outcome.controller.append(footprints[0])
                outcome.router.append(footprints[1])
            if second % 300 == 0:
                tell(f"controller {footprints[0]}, router {footprints[1]}")
    finally:
        outcome.ended = time.monotonic()


def _footprint(router: Router) -> Footprint:
    if not (metrics := router.get("/metrics")):
        raise ShufflerError(f"the router does not answer: {router.process.last_line()}")
    return Footprint.of(metrics, counts_tasks=False)
