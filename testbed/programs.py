"""Starts programs one by one, for the scenarios that stop or replace some of them meanwhile."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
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


async def start_control_plane(stack: ExitStack) -> ControlPlane:
    (plane,) = await enter(stack, [ControlPlane()])
    await asyncio.to_thread(plane.install_crds)
    return plane


async def start_kube_schedulers(
    plane: ControlPlane, stack: ExitStack, members: Sequence[SchedulerConfig]
) -> list[KubeScheduler]:
    return await enter(stack, [KubeScheduler(plane, config) for config in members])


async def start_router(plane: ControlPlane, stack: ExitStack) -> Router:
    (router,) = await enter(stack, [Router(plane, [GROUP])])
    return router
