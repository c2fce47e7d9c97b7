"""A full cluster in which pods end and arrive all the time, while a backlog waits."""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.groups import turns
from benchmarks.groups.turns import Pids
from benchmarks.measuring.report import spread, verdict, verdicts
from benchmarks.measuring.usage import cpu_seconds
from comparison.turn import Turn
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.router import refusals
from testbed.judging.record import Life
from testbed.nodes import node_body
from testbed.tables import markdown

_CORES, _PODS_THAT_FIT = 15, 2
_ENDING = 10  # Pods a second.
_SECONDS = 30
_SIZES = {"One scheduler": 1, "4 members": 4}


@dataclass(frozen=True)
class _Figures:
    rate: float  # Binds a second.
    use: float  # Of the slots, in percent, averaged over the time.
    refusals: float  # For each bind.
    cpu: float  # Of all processes but the benchmark's own, in seconds.


def measure(nodes: int, backlog: int, runs: int, progress: Callable[[str], None]) -> str:
    bodies = [node_body(f"node-{number:06}") for number in range(nodes)]
    done: dict[str, list[turns.Run[_Figures]]] = {name: [] for name in _SIZES}
    for number, (name, size) in itertools.product(range(runs), _SIZES.items()):
        done[name].append(turns.run(size, bodies, None, partial(_play, _PODS_THAT_FIT * nodes, backlog)))
        progress(f"{name}, run {number + 1} of {runs}: {done[name][-1].figures}")

    def row(name: str, figure: Callable[[_Figures], float], unit: str = "", digits: int = 2) -> list[str]:
        return [
            name,
            *(spread([figure(run.figures) for run in each], unit, digits) for each in done.values()),
        ]

    rows = [
        row("Binds a second", lambda each: each.rate),
        row("Slots in use", lambda each: each.use, "%"),
        row("Refusals for each bind", lambda each: each.refusals),
        row("CPU time", lambda each: each.cpu, " s", 1),
    ]
    one, group = done.values()
    pairs = [(ours.figures, theirs.figures) for ours, theirs in zip(group, one, strict=True)]
    rate, use = median(100 * a.rate / b.rate for a, b in pairs), median(100 * a.use / b.use for a, b in pairs)
    refused, worst = median(run.figures.refusals for run in group), max(run.overcommitted for run in group)
    judged = [
        verdict("Binds a second, against one scheduler", f"{rate:.1f}%", "at least 99%", rate >= 99),
        verdict("Slots in use, against one scheduler", f"{use:.1f}%", "at least 99%", use >= 99),
        verdict("Refusals for each bind", f"{refused:.2f}", "at most 1", refused <= 1),
        verdict("Nodes overcommitted, in the worst run", str(worst), "0", not worst),
    ]
    return (
        f"- One burst fills {nodes:,} nodes, and leaves {backlog:,} pods waiting. Then for {_SECONDS} s, "
        f"{_ENDING} pods a second end, and each is replaced at once.\n\n"
        f"{markdown(['Measure', *done], rows)}\n\n{verdicts(judged)}"
    )


async def _play(slots: int, backlog: int, turn: Turn, pids: Pids) -> _Figures:
    bodies = (pod_body(f"pod-{number:06}", turn.arm.name, _CORES) for number in itertools.count())
    await turn.create_all(itertools.islice(bodies, slots + backlog))
    await turn.settle()

    def spent() -> float:
        return sum(cpu_seconds(pid) for each in pids.values() for pid in each)

    async def replace_oldest() -> None:
        await turn.cluster.delete(turn.path("Pod", (await running.get()).pod.name))
        await turn.create(next(bodies))

    def notice(life: Life) -> None:
        if life.bound == turn.record.changed:
            running.put_nowait(life)

    running = asyncio.Queue[Life]()
    for life in turn.record.bound:
        running.put_nowait(life)
    turn.record.listeners.append(notice)
    binds, cpu, began = turn.binds(), spent(), time.monotonic()
    async with asyncio.timeout(4 * _SECONDS), asyncio.TaskGroup() as tasks:
        for number in range(_ENDING * _SECONDS):
            tasks.create_task(replace_oldest())
            await asyncio.sleep(began + (number + 1) / _ENDING - time.monotonic())
    ended, cpu, bound = time.monotonic(), spent() - cpu, turn.record.bound[slots:]
    used = sum(max(min(life.gone, ended) - max(life.bound, began), 0) for life in turn.record.bound)
    return _Figures(
        len(bound) / (ended - began),
        100 * used / (slots * (ended - began)),
        refusals(turn.binds() - binds) / len(bound),
        cpu,
    )
