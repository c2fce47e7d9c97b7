"""One stream of pods, timed from the first creation to the last bind, and what each process spent on it."""

import asyncio
import contextlib
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

from benchmarks.groups import turns
from benchmarks.groups.turns import Pids, Run
from benchmarks.measuring.cpu_cap import capped
from benchmarks.measuring.usage import cpu_seconds, machine_cpu_seconds, until_idle
from comparison import arms
from comparison.turn import Turn
from shuffler.errors import ShufflerError
from shuffler.sandbox.kube_scheduler import pod_body
from testbed.judging.record import Life
from testbed.nodes import node_body
from testbed.tasks import for_each

_LEAST_WAITING, _WAITING_FOR_EACH = 64, 16  # Pods, and pods for each scheduler.
_CORES = 15  # Of a pod.
_PODS_THAT_FIT = 2  # On a node, which has 31.5 cores.
_CREATORS = 16
_STALLED = 60.0
_AFTERMATH = 0.5  # A scheduler still sends its last Events, and reads its last binds.


@dataclass(frozen=True)
class Figures:
    rate: float  # Pods a second.
    busy_cores: float
    cpu: Mapping[str, float]  # Milliseconds for each pod, by what the processes are.


@dataclass(frozen=True)
class Load:
    nodes: int
    pods: int
    cores: float = 0  # The cap on each scheduler's CPU, if there is one.

    @classmethod
    def filling(cls, nodes: int) -> Self:
        """The pods fill 90% of the cluster, so schedulers that raced would overcommit nodes."""
        return cls(nodes, round(0.9 * _PODS_THAT_FIT * nodes))


def run(schedulers: int, load: Load, base: arms.Base, others: Pids, *, racing: bool = False) -> Run[Figures]:
    bodies = [node_body(f"node-{number:06}") for number in range(load.nodes)]
    return turns.run(schedulers, bodies, base, partial(_measure, load, others), racing=racing)


async def _measure(load: Load, others: Pids, turn: Turn, pids: Pids) -> Figures:
    count, pids = load.pods, pids | others | {"feeder_and_recorder": [os.getpid()]}

    def spent() -> dict[str, float]:
        return {part: sum(map(cpu_seconds, processes)) for part, processes in pids.items()}

    with contextlib.ExitStack() as stack:
        if load.cores:  # One more scheduler gets no pods, and so shows what it costs to watch the others'.
            bystander = stack.enter_context(arms.one(turn.arm.plane, name="bystander"))
            pids["bystander"] = bystander.pids["schedulers"]
            await until_idle(*pids["bystander"])
            stack.enter_context(capped(pids["schedulers"] + pids["bystander"], load.cores))
        before, busy, started = spent(), machine_cpu_seconds(), time.monotonic()
        await _stream(turn, count)
        seconds, busy = time.monotonic() - started, machine_cpu_seconds() - busy
        await asyncio.sleep(_AFTERMATH)
        cpu = {part: after - before[part] for part, after in spent().items()} | {"machine": busy}
    return Figures(count / seconds, busy / seconds, {part: 1000 * used / count for part, used in cpu.items()})


async def _stream(turn: Turn, count: int) -> None:
    """A pod is created whenever one is bound, so creating costs each pod alike, whatever the pace."""
    most_waiting = max(_LEAST_WAITING, _WAITING_FOR_EACH * len(turn.arm.schedulers))
    room, bound = asyncio.Semaphore(most_waiting), set[Life]()

    def notice(life: Life) -> None:
        if life.node and life not in bound:
            bound.add(life)
            room.release()

    async def take_room() -> None:
        try:
            async with asyncio.timeout(_STALLED):
                await room.acquire()
        except TimeoutError:
            raise ShufflerError(f"stalled at {len(bound)} of {count} pods bound") from None

    async def create(number: int) -> None:
        await take_room()
        await turn.create(pod_body(f"pod-{number:05}", next(turn.scheduler_names), _CORES))

    turn.record.listeners.append(notice)
    await for_each(range(count), create, _CREATORS)
    for _ in range(most_waiting):  # All of it is free again once the last pod is bound.
        await take_room()
