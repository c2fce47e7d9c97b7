"""A group beside one kube-scheduler, and beside four that race: speed, overcommitment, evictions, waits."""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.groups import stream, turns
from benchmarks.measuring.report import spread
from comparison.cases import CASES
from comparison.stage import add_priority_classes
from comparison.turn import Turn
from shuffler.sandbox.extender import SlowExtender
from shuffler.sandbox.waiting import GaveUp
from testbed.tables import markdown

_DELAY = 0.04
_SIDES = {"One scheduler": (1, False), "Four that race": (4, True), "A group of four": (4, False)}
_PREEMPTORS = CASES["preemptors"]
_PATIENCE = 40.0  # Schedulers that race can take one another's room, and evict again, for many minutes.


class _Burst(NamedTuple):
    evicted: int
    longest_wait: float  # So far, of one that is still unbound.


def measure(nodes: int, runs: int, progress: Callable[[str], None]) -> str:
    load = stream.Load.filling(nodes)
    rows = defaultdict[str, dict[str, list[float]]](lambda: {side: [] for side in _SIDES})
    with SlowExtender(_DELAY) as extender:
        for number, (side, (size, racing)) in itertools.product(range(runs), _SIDES.items()):
            filled = stream.run(size, load, extender.configuration(), {}, racing=racing)
            burst = turns.run(size, _PREEMPTORS.nodes, None, _preempt, racing=racing)
            figures = {
                "Stream: pods a second": filled.figures.rate,
                "Stream: CPU for a pod, on the whole machine, in ms": filled.figures.cpu["machine"],
                "Stream: binds refused, in percent": filled.refused,
                "Stream: nodes overcommitted": filled.overcommitted,
                "Preemptors: evictions": burst.figures.evicted,
                "Preemptors: the longest wait, in s": burst.figures.longest_wait,
                "Preemptors: nodes overcommitted": burst.overcommitted,
            }
            for name, figure in figures.items():
                rows[name][side].append(figure)
            progress(f"{side}, run {number + 1} of {runs}: {[round(each, 1) for each in figures.values()]}")
    cells = ([name, *(spread(each, digits=1) for each in sides.values())] for name, sides in rows.items())
    return (
        f"- A stream of {load.pods:,} pods fills {nodes:,} nodes to 90%, behind an extender that takes "
        f"{1000 * _DELAY:g} ms. Then the comparison's case `preemptors` runs for at most "
        f"{_PATIENCE:g} s, with no extender.\n\n"
        f"{markdown(['Measure', *_SIDES], cells)}"
    )


async def _preempt(turn: Turn, _: turns.Pids) -> _Burst:
    await asyncio.to_thread(add_priority_classes, turn.arm.plane)
    await _PREEMPTORS.play(turn)
    with contextlib.suppress(GaveUp):
        await turn.settle(_PATIENCE)
    preemptors = (life for life in turn.record.lives.values() if life.pod.spec.priority)
    waits = (min(life.bound, time.monotonic()) - life.created for life in preemptors)
    return _Burst(len(turn.record.evicted), max(waits))
