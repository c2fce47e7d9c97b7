"""How many pods of a trace a group binds, and how soon, against one kube-scheduler."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.groups import turns
from benchmarks.groups.turns import Pids, Run, binder_verdicts
from benchmarks.measuring.report import percentile, spread, verdict, verdicts
from comparison.turn import Turn
from shuffler.api import keys
from shuffler.errors import ShufflerError
from testbed.tables import markdown
from testbed.tasks import for_each
from testbed.trace import Trace, TracePod

_ONE, _ROUTED, _UNEVEN = "One scheduler", "Four members, routed", "Four members, uneven"
_COLUMNS = ("Schedulers", "Bound", "Median wait", "99th percentile", "Last bind", "The busiest one's pods")
_MEMBERS = 4
_CREATORS = 4  # Few, so that the pods arrive nearly in order.
_LEAST_BOUND, _MOST_REFUSED = 99, 3  # In percent.
_MOST_LATER = 2  # Seconds.


@dataclass(frozen=True)
class Options:
    folder: Path | None
    every: int
    offset: int
    share: float  # In percent.
    rate: float  # Pods a second.

    def workload(self) -> Trace:
        whole = Trace.read(self.folder) if self.folder else Trace.seeded()
        return whole.sample(self.every, self.offset)


@dataclass(frozen=True)
class Figures:
    waits: Sequence[float]  # Of the bound pods.
    seconds: float  # Until the last bind.
    busiest: float  # The percentage of the pods that one scheduler got.

    @property
    def slow_wait(self) -> float:
        return percentile(self.waits, 99)


def measure(options: Options, runs: int, progress: Callable[[str], None]) -> str:
    workload = options.workload()
    nodes = [node.body() for node in workload.nodes]
    done: dict[str, list[Run[Figures]]] = {_ONE: [], _ROUTED: [], _UNEVEN: []}
    for number in range(runs):
        for setup, so_far in done.items():
            members = deal(len(workload.pods), options.share, seed=number) if setup == _UNEVEN else None
            play = partial(_replay, workload.pods, members, options.rate)
            so_far.append(last := turns.run(1 if setup == _ONE else _MEMBERS, nodes, None, play))
            progress(
                f"{setup}, run {number + 1} of {runs}: {len(last.figures.waits)} bound, 99% within "
                f"{last.figures.slow_wait:.1f} s, {last.refused:.1f}% of binds refused"
            )
            if last.overcommitted:
                raise ShufflerError(f"{setup}: {last.overcommitted} nodes overcommitted")
    return (
        f"- Workload: {workload.source}. One row in {options.every}, from row {options.offset}: "
        f"{len(workload.nodes):,} nodes and {len(workload.pods):,} pods, at {options.rate:g} a second.\n"
        f"- Routed pods name the group. Of the uneven ones, {options.share:g}% name its first member, "
        f"and the rest the others.\n\n{report(done)}"
    )


def deal(pods: int, share: float, seed: int) -> list[int]:
    """Each pod's member: exactly that share for the first and the rest in equal parts, in a random order."""
    members = [0] * round(pods * share / 100)
    members += (1 + index % (_MEMBERS - 1) for index in range(pods - len(members)))
    random.Random(seed).shuffle(members)
    return members


async def _replay(
    pods: Sequence[TracePod], members: Sequence[int] | None, rate: float, turn: Turn, _: Pids
) -> Figures:
    """A wait begins when the pod is due, so a slow creation counts too, and not in a scheduler's favour."""
    began = time.monotonic()
    due = {pod.name: began + number / rate for number, pod in enumerate(pods)}

    async def create(number: int) -> None:
        pod = pods[number]
        await asyncio.sleep(due[pod.name] - time.monotonic())
        body = pod.body(turn.arm.schedulers[members[number] if members else 0].name)
        if members:
            body["metadata"] = {"name": pod.name, "labels": {keys.ROUTE: "false"}}
        await turn.create(body)

    await for_each(range(len(pods)), create, _CREATORS)
    await turn.settle()
    if not (bound := turn.record.bound):
        raise ShufflerError("no pod was bound, so there is nothing to compare; take more rows")
    given = Counter(life.pod.spec.scheduler_name for life in turn.record.present)
    waits = [life.bound - due[life.pod.name] for life in bound]
    return Figures(waits, bound[-1].bound - began, 100 * max(given.values()) / len(pods))


def report(done: Mapping[str, Sequence[Run[Figures]]]) -> str:
    """The first is the baseline."""
    rows = [
        (
            setup,
            spread([len(each.figures.waits) for each in runs]),
            spread([median(each.figures.waits) for each in runs], " s", 2),
            spread([each.figures.slow_wait for each in runs], " s", 2),
            spread([each.figures.seconds for each in runs], " s", 1),
            spread([each.figures.busiest for each in runs], "%"),
        )
        for setup, runs in done.items()
    ]
    (_, alone), *groups = done.items()
    judged = (f"{setup}:\n\n{verdicts(_against(runs, alone))}" for setup, runs in groups)
    return "\n\n".join([markdown(_COLUMNS, rows), *judged])


def _against(runs: Sequence[Run[Figures]], alone: Sequence[Run[Figures]]) -> list[list[str]]:
    """Run by run, as a machine's speed drifts."""
    pairs = [(ours.figures, theirs.figures) for ours, theirs in zip(runs, alone, strict=True)]
    bound = [100 * len(ours.waits) / len(theirs.waits) for ours, theirs in pairs]
    later = [ours.slow_wait - theirs.slow_wait for ours, theirs in pairs]
    return [
        verdict(
            "Pods bound, of one scheduler's",
            spread(bound, "%", 1),
            f"at least {_LEAST_BOUND}%",
            median(bound) >= _LEAST_BOUND,
        ),
        verdict(
            "The 99th percentile of waits, above its",
            spread(later, " s", 2),
            f"at most {_MOST_LATER} s",
            median(later) <= _MOST_LATER,
        ),
        *binder_verdicts(runs, _MOST_REFUSED),
    ]
