"""A group behind the router against one kube-scheduler: how fast they bind pods, and for how much CPU."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median

from benchmarks.groups.stream import MOST_WAITING, Figures, pods_for, run
from benchmarks.groups.turns import Run, binder_verdicts
from benchmarks.measuring.report import spread, verdict, verdicts
from shuffler.admin.scheduler_config import MEMBER_QPS
from shuffler.sandbox.extender import SlowExtender
from testbed.races.racers import packing
from testbed.tables import markdown

_ONE, _FOUR = "One scheduler", "Four members"
_SCHEDULERS = {_ONE: 1, _FOUR: 4}
_LEAST_SPEED = 3.5
_DELAY = 0.04
_MOST_REFUSED = 1  # In percent.

Runs = Mapping[str, Sequence[Run[Figures]]]


def measure(nodes: int, runs: int, progress: Callable[[str], None], *, packed: bool) -> str:
    done: dict[str, list[Run[Figures]]] = {setup: [] for setup in _SCHEDULERS}
    with SlowExtender(_DELAY) as extender:
        base = extender.configuration() | ({"profiles": packing()["profiles"]} if packed else {})
        for number, (setup, schedulers) in itertools.product(range(runs), _SCHEDULERS.items()):
            done[setup].append(last := run(schedulers, nodes, base, {"extender": [extender.process.pid]}))
            progress(
                f"{setup}, run {number + 1} of {runs}: {last.figures.rate:.1f} pods a second, "
                f"{last.refused:.1f}% of binds refused, {last.overcommitted} nodes overcommitted"
            )
    title = f"Behind an extender that takes {1000 * _DELAY:g} ms" + ", with `MostAllocated`" * packed
    judged = [_speed(done), *binder_verdicts(done[_FOUR], _MOST_REFUSED)]
    return (
        f"- {title}. {nodes:,} nodes and {pods_for(nodes):,} pods, of which at most {MOST_WAITING} wait "
        f"at once. Each scheduler has a QPS of {MEMBER_QPS}.\n\n"
        f"{markdown(['Measure', *done], _rows(done))}\n\n{verdicts(judged)}"
    )


def _speed(done: Runs) -> list[str]:
    """Run by run, as a machine's speed drifts."""
    ratios = [four.figures.rate / one.figures.rate for four, one in zip(done[_FOUR], done[_ONE], strict=True)]
    return verdict(
        "Pods a second: four members against one scheduler",
        spread(ratios, " times", 2),
        f"at least {_LEAST_SPEED:g}",
        median(ratios) >= _LEAST_SPEED,
    )


def _rows(done: Runs) -> Iterator[list[str]]:
    def row(name: str, figure: Callable[[Run[Figures]], float], unit: str = "", digits: int = 2) -> list[str]:
        return [name, *(spread([figure(each) for each in runs], unit, digits) for runs in done.values())]

    def cpu(part: str) -> list[str]:
        name = part.replace("_", " ").replace("api", "API")
        return row(f"CPU for a pod: {name}", lambda each: each.figures.cpu[part], " ms")

    yield row("Pods a second", lambda each: each.figures.rate, digits=1)
    yield row("Binds refused", lambda each: each.refused, "%", 1)
    yield row("Nodes overcommitted", lambda each: each.overcommitted, digits=0)
    yield row("Cores busy", lambda each: each.figures.busy_cores)
    yield from map(cpu, done[_ONE][0].figures.cpu)
