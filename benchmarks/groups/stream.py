"""A group behind the router against one kube-scheduler: how fast they bind pods, and for how much CPU."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from statistics import median

from benchmarks.groups.stream_run import MOST_WAITING, Figures, pods_for, run
from benchmarks.groups.turns import Pids, Run, binder_verdicts
from benchmarks.measuring.report import markdown, spread, verdict, verdicts
from comparison.arms import Base
from shuffler.admin.scheduler_config import MEMBER_QPS
from shuffler.sandbox.extender import SlowExtender
from testbed.races.racers import packing

_ONE, _FOUR, _EIGHT, _BARE = "One scheduler", "Four members", "Eight members", "Bare loop"
_SCHEDULERS = {_ONE: 1, _FOUR: 4, _EIGHT: 8, _BARE: 8}
_DELAY = 0.04
_MOST_REFUSED = 1  # In percent.

Runs = Mapping[str, Sequence[Run[Figures]]]


def behind_extender(
    nodes: int, runs: int, progress: Callable[[str], None], *, packed: bool, eight: bool, bare_loop: bool
) -> str:
    setups = [_ONE, _FOUR, *[_EIGHT] * eight, *[_BARE] * bare_loop]
    with SlowExtender(_DELAY) as extender:
        base = extender.configuration() | ({"profiles": packing()["profiles"]} if packed else {})
        done = _alternate(setups, nodes, base, {"extender": [extender.process.pid]}, runs, progress)
    judged = [_speed(done, _FOUR, _ONE, at_least=3.5), *binder_verdicts(done[_FOUR], _MOST_REFUSED)]
    if eight:
        judged.append(_speed(done, _EIGHT, _ONE, at_least=6))
    if bare_loop:
        judged.append(_speed(done, _EIGHT if eight else _FOUR, _BARE))
    title = f"Behind an extender that takes {1000 * _DELAY:g} ms" + ", with `MostAllocated`" * packed
    return _report(title, nodes, done, judged)


def without_extender(nodes: int, runs: int, progress: Callable[[str], None]) -> str:
    done = _alternate((_ONE, _FOUR), nodes, None, {}, runs, progress)
    cpu = _ratios(done, _FOUR, _ONE, lambda figures: figures.cpu["schedulers"])
    judged = [
        verdict(
            "Four members' CPU against one scheduler's",
            spread(cpu, " times", 2),
            "at most 1.3",
            median(cpu) <= 1.3,
        ),
        _speed(done, _FOUR, _ONE),
        *binder_verdicts(done[_FOUR], _MOST_REFUSED),
    ]
    return (
        _report("No extender", nodes, done, judged)
        + "\n\nArithmetic, not measured: on a machine each, and with nothing else in the way, "
        f"four members would bind 4 / {median(cpu):.2f} = {4 / median(cpu):.1f} times as many pods a second."
    )


def _alternate(
    setups: Sequence[str], nodes: int, base: Base, others: Pids, runs: int, progress: Callable[[str], None]
) -> Runs:
    done: dict[str, list[Run[Figures]]] = {setup: [] for setup in setups}
    for number in range(runs):
        for setup in setups:
            done[setup].append(last := run(_SCHEDULERS[setup], nodes, base, others, bare=setup == _BARE))
            progress(
                f"{setup}, run {number + 1} of {runs}: {last.figures.rate:.1f} pods a second, "
                f"{last.refused:.1f}% of binds refused, {last.overcommitted} nodes overcommitted"
            )
    return done


def _ratios(done: Runs, setup: str, baseline: str, figure: Callable[[Figures], float]) -> list[float]:
    """Run by run, as a machine's speed drifts."""
    pairs = zip(done[setup], done[baseline], strict=True)
    return [figure(ours.figures) / figure(theirs.figures) for ours, theirs in pairs]


def _speed(done: Runs, setup: str, baseline: str, at_least: float = 0) -> list[str]:
    ratios = _ratios(done, setup, baseline, attrgetter("rate"))
    target = f"at least {at_least:g}" if at_least else ""
    name = f"Pods a second: {setup.lower()} against {baseline.lower()}"
    return verdict(name, spread(ratios, " times", 2), target, median(ratios) >= at_least)


def _report(title: str, nodes: int, done: Runs, judged: Sequence[Sequence[str]]) -> str:
    return (
        f"- {title}. {nodes:,} nodes and {pods_for(nodes):,} pods, of which at most {MOST_WAITING} wait "
        f"at once. Each scheduler has a QPS of {MEMBER_QPS}.\n\n"
        f"{markdown(['Measure', *done], _rows(done))}\n\n{verdicts(judged)}"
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
