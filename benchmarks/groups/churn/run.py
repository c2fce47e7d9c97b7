"""The course of a group's churn: the load and the kills, and then a rest, after which nothing may be left."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from datetime import UTC, datetime

from benchmarks.groups.churn.load import Load, prepare, use
from benchmarks.groups.churn.members import Members
from benchmarks.groups.churn.outcome import Outcome
from benchmarks.groups.churn.replicas import Replicas
from benchmarks.groups.churn.taints import HeldTaints
from benchmarks.groups.churn.unchecked import unchecked
from benchmarks.measuring.controller import Controller, start_controller
from benchmarks.measuring.leaks import Footprint
from shuffler.errors import ShufflerError
from shuffler.sandbox.waiting import GaveUp, until
from testbed.cluster import open_cluster
from testbed.judging.record import recording
from testbed.metrics import samples
from testbed.programs import control_plane
from testbed.router import Router
from testbed.stand_ins.kubelets import kubelets
from testbed.stand_ins.service import Service
from testbed.workload import first_failure

_SPARED_AFTER = 0.4  # Of the run.
_LONGEST_REST = 60  # Seconds. The reservation of a bind that has failed lasts 34.


def measure(minutes: float, progress: Callable[[str], None]) -> str:
    """A run that fails shows its tables through `progress` first."""
    outcome = asyncio.run(_run(minutes, progress))
    for line in outcome.evidence():
        progress(line)
    if faults := outcome.faults():
        progress(outcome.tables())
        raise ShufflerError("; ".join(faults))
    return outcome.tables()


async def _run(minutes: float, progress: Callable[[str], None]) -> Outcome:
    async with AsyncExitStack() as stack:
        enter, plane, service = stack.enter_async_context, stack.enter_context(control_plane()), Service()
        stack.push_async_callback(asyncio.sleep, 0.1)  # For the Service's connections to close.
        await enter(service.listening())
        running, cluster = stack.enter_context(ExitStack()), await enter(open_cluster(plane))
        nodes = await prepare(cluster)
        members, replicas = Members(plane, running), Replicas(plane, service)
        await members.start()
        controller = await start_controller(plane, running, nodes)
        await replicas.start(running)
        record = await enter(recording(cluster.session))
        await enter(kubelets(cluster.session, record))

        load, began = Load(cluster, record), time.monotonic()
        outcome, end = Outcome(record, members, replicas, HeldTaints(), began), began + 60 * minutes

        def tell(message: str) -> None:
            progress(f"At {time.monotonic() - began:.0f} s: {message}")

        tell(f"the logs' clock shows {datetime.now(UTC).astimezone():%H:%M:%S.%f}")
        try:
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(outcome.taints.follow(cluster.session))
                loading = tasks.create_task(load.run(end))
                async with asyncio.TaskGroup() as churn:
                    churn.create_task(members.run(end, tell))
                    churn.create_task(replicas.run(began + _SPARED_AFTER * (end - began), end, tell))
                    churn.create_task(_sample(outcome, controller, end, tell))
                with suppress(GaveUp):
                    await until(lambda: load.all_placed)
                loading.cancel()  # The pods stay, since a deletion would end a reservation or a hold too.
                await _rest(outcome)
                watching.cancel()
                outcome.unchecked = await unchecked(cluster, replicas)
        except ExceptionGroup as error:
            outcome.failure = str(first_failure(error))
            if not isinstance(first_failure(error), ShufflerError):
                progress(outcome.tables())
                raise
        outcome.ended = time.monotonic()
    return outcome


async def _sample(outcome: Outcome, controller: Controller, end: float, tell: Callable[[str], None]) -> None:
    for second in range(1, round(end - outcome.began) + 1):
        await asyncio.sleep(outcome.began + second - time.monotonic())
        outcome.ended = time.monotonic()
        outcome.use.append(use(outcome.record))
        if outcome.members.usual_size:
            outcome.controller.append(await controller.footprint())
            if spared := outcome.replicas.spared:
                metrics = await _metrics(spared)
                outcome.router.append(Footprint.of(metrics, counts_tasks=False))
                outcome.reservations.append(_reservations(metrics))
        if second % 300 == 0:
            tell(f"controller {outcome.controller[-1:]}, router {outcome.router[-1:]}")


async def _rest(outcome: Outcome) -> None:
    for _ in range(_LONGEST_REST):
        await asyncio.sleep(1)
        left = [_reservations(await _metrics(each)) for each in outcome.replicas.both]
        outcome.reservations_left = sum(left)
        if not (outcome.reservations_left or outcome.taints.nodes):
            return


async def _metrics(router: Router) -> str:
    if not (metrics := await asyncio.to_thread(router.get, "/metrics")):
        raise ShufflerError(f"the router does not answer: {router.process.last_line()}")
    return metrics


def _reservations(metrics: str) -> int:
    ((_, count),) = samples(metrics.encode(), "shuffler_reservations")
    return count
