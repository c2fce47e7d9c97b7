"""Groups against one kube-scheduler: how fast they bind pods, and for how much CPU.

The schedulers are slowed down, by an extender or by a cap on their CPU, so that the machine is not the limit.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.groups import stream
from benchmarks.groups.stream import Figures, Load
from benchmarks.groups.turns import Run, binder_verdicts
from benchmarks.measuring.report import spread, verdict, verdicts
from shuffler.admin.scheduler_config import MEMBER_QPS
from shuffler.sandbox.extender import SlowExtender
from testbed.races.racers import packing
from testbed.tables import markdown

_Runs = Mapping[int, Sequence[Run[Figures]]]  # By the number of schedulers.


@dataclass(frozen=True)
class Series:
    load: Callable[[int], Load]  # For so many schedulers.
    targets: Mapping[int, float]  # How many times as fast as one scheduler so many members must be.
    most_refused: float  # In percent.
    delay: float = 0  # Of the extender, if there is one.
    packed: bool = False


def many(nodes_each: int) -> Series:
    """The cluster grows with the group, so that every run takes about as long."""
    return Series(lambda size: Load.filling(size * nodes_each), {8: 7.5, 16: 14}, 2, delay=0.3, packed=True)


def short_of_cpu(nodes: int) -> Series:
    return Series(lambda size: Load(nodes, min(100 * size, nodes), cores=0.04), {4: 3.2, 8: 5.5}, 2)


def measure(series: Series, runs: int, progress: Callable[[str], None]) -> str:
    done: dict[int, list[Run[Figures]]] = {size: [] for size in (1, *series.targets)}
    with contextlib.ExitStack() as stack:
        base, others = dict[str, object](), {}
        if series.delay:
            extender = stack.enter_context(SlowExtender(series.delay))
            base, others = extender.configuration(), {"extender": [extender.process.pid]}
        if series.packed:
            base["profiles"] = packing()["profiles"]
        for number, size in itertools.product(range(runs), done):
            done[size].append(last := stream.run(size, series.load(size), base or None, others))
            progress(
                f"{_name(size)}, run {number + 1} of {runs}: {last.figures.rate:.1f} pods a second, "
                f"{last.refused:.1f}% of binds refused, {last.overcommitted} nodes overcommitted"
            )
    judged = [_speed(done, size, least) for size, least in series.targets.items()]
    judged += binder_verdicts(done[max(done)], series.most_refused)
    judged += _watching(done) if series.load(1).cores else []
    table = markdown(["Measure", *map(_name, done)], _rows(series, done))
    return f"- {_method(series)}\n\n{table}\n\n{verdicts(judged)}"


def _name(size: int) -> str:
    return f"{size} members" if size > 1 else "One scheduler"


def _method(series: Series) -> str:
    cores = series.load(1).cores
    facts = (
        f"a QPS of {MEMBER_QPS}",
        series.delay and f"an extender that takes {1000 * series.delay:g} ms",
        series.packed and "`MostAllocated`",
        cores and f"at most {cores:.0%} of a core",
    )
    return f"Each scheduler has {', '.join(each for each in facts if isinstance(each, str))}."


def _speed(done: _Runs, size: int, least: float) -> list[str]:
    """Run by run, as a machine's speed drifts."""
    ratios = [group.figures.rate / one.figures.rate for group, one in zip(done[size], done[1], strict=True)]
    measure = f"Pods a second: {_name(size)} against one scheduler"
    return verdict(measure, spread(ratios, " times", 2), f"at least {least:g}", median(ratios) >= least)


def _watching(done: _Runs) -> list[list[str]]:
    """Every member reads every pod. So however many there are, none is faster than it can read them."""
    pairs = zip(done[1], done[max(done)], strict=True)
    most = [one.figures.cpu["schedulers"] / group.figures.cpu["bystander"] for one, group in pairs]
    return [verdict("The speed that no number of members would pass", spread(most, " times"))]


def _rows(series: Series, done: _Runs) -> Iterator[list[str]]:
    def row(name: str, figure: Callable[[Run[Figures]], float], unit: str = "", digits: int = 2) -> list[str]:
        return [name, *(spread([figure(each) for each in runs], unit, digits) for runs in done.values())]

    def cpu(part: str) -> list[str]:
        name = part.replace("_", " ").replace("api", "API")
        return row(f"CPU for a pod: {name}", lambda each: each.figures.cpu[part], " ms")

    yield ["Nodes and pods", *(f"{load.nodes:,} and {load.pods:,}" for load in map(series.load, done))]
    yield row("Pods a second", lambda each: each.figures.rate, digits=1)
    yield row("Binds refused", lambda each: each.refused, "%", 1)
    yield row("Nodes overcommitted", lambda each: each.overcommitted, digits=0)
    yield row("Cores busy", lambda each: each.figures.busy_cores)
    yield from map(cpu, done[1][0].figures.cpu)
