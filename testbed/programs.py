"""Starts programs one by one, for those who stop or replace some of them meanwhile."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeVar

from shuffler.admin.scheduler_config import SchedulerConfig
from testbed.control_plane import ControlPlane
from testbed.kube_scheduler import KubeScheduler
from testbed.router import Router

GROUP = "shards"

T = TypeVar("T")


async def enter(stack: ExitStack, programs: Sequence[AbstractContextManager[T]]) -> list[T]:
    """Starts them side by side. Leaving the block waits for the threads, even when cancelled."""
    with ThreadPoolExecutor(len(programs)) as threads:
        starts = [threads.submit(stack.enter_context, program) for program in programs]
        return await asyncio.gather(*map(asyncio.wrap_future, starts))


@contextmanager
def control_plane() -> Iterator[ControlPlane]:
    """A new one, with our CRDs."""
    with ControlPlane() as plane:
        plane.install_crds()
        yield plane


async def start_kube_schedulers(
    plane: ControlPlane, stack: ExitStack, members: Sequence[SchedulerConfig]
) -> list[KubeScheduler]:
    return await enter(stack, [KubeScheduler(plane, config) for config in members])


async def start_router(plane: ControlPlane, stack: ExitStack) -> Router:
    (router,) = await enter(stack, [Router(plane, [GROUP])])
    return router
