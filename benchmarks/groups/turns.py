"""One run through the comparison's harness, on a control plane that no other run has used."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Generic, TypeVar

from benchmarks.measuring.report import spread, verdict
from benchmarks.measuring.usage import until_idle
from comparison import arms
from comparison.turn import Body, Turn, take_turn
from shuffler.errors import ShufflerError
from shuffler.sandbox.router import refusals
from testbed.controller_manager import controller_manager
from testbed.judging import judge
from testbed.programs import control_plane

T = TypeVar("T")

Pids = dict[str, list[int]]  # By what the processes are.


@dataclass(frozen=True)
class Run(Generic[T]):
    figures: T
    refused: float  # In percent of the binds that were asked for.
    overcommitted: int


def run(
    schedulers: int,
    nodes: Sequence[Body],
    base: arms.Base,
    play: Callable[[Turn, Pids], Awaitable[T]],
    *,
    racing: bool = False,
) -> Run[T]:
    """One scheduler has the cluster to itself, with no webhook. Several are a group, unless `racing`."""

    async def take(arm: arms.Arm, pids: Pids) -> Run[T]:
        async with take_turn(arm, nodes, clear=False) as turn:
            await until_idle(arm.plane.apiserver_pid)
            figures = await play(turn, pids)
            binds, bound = turn.binds(), len(turn.record.bound)
        if arm.router and binds["admitted"] < bound:
            raise ShufflerError(f"the binder did not judge all of the {bound} binds: {dict(binds)}")
        return Run(
            figures, 100 * refusals(binds) / (binds.total() or 1), len(judge.overcommitted(turn.record))
        )

    several = arms.racing if racing else arms.group
    with (
        control_plane() as plane,
        controller_manager(plane) as workloads,
        several(plane, base, schedulers) if schedulers > 1 else arms.one(plane, base) as arm,
    ):
        others = {"etcd": [plane.etcd_pid], "controller_manager": [workloads.pid]}
        return asyncio.run(take(arm, arm.pids | others))


def binder_verdicts(runs: Sequence[Run[T]], most_refused: float) -> list[list[str]]:
    refused, worst = [each.refused for each in runs], max(each.overcommitted for each in runs)
    return [
        verdict(
            "Binds refused",
            spread(refused, "%", 1),
            f"at most {most_refused:g}%",
            median(refused) <= most_refused,
        ),
        verdict("Nodes overcommitted, in the worst run", str(worst), "0", not worst),
    ]
