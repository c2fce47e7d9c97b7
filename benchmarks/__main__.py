"""The command line. Progress goes to stderr and the report to stdout."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchmarks.binder import lone_pod, races
from benchmarks.groups import advice, full, pod_events, scaling, side_by_side, trace
from benchmarks.groups.churn import run as group_churn
from benchmarks.measuring.bench import Benches
from benchmarks.measuring.report import describe_machine
from benchmarks.partitions import against, churn, double_booking, drain, dumps, planner, suites
from benchmarks.replica import run as replica
from shuffler.errors import InputError, ShufflerError
from shuffler.sandbox.binaries import kubernetes_binaries
from testbed.trace import NODE_FILE, POD_FILE


def _progress(message: str) -> None:
    click.echo(message, err=True)


@dataclass(frozen=True)
class _Options:
    nodes: int | None
    runs: int
    minutes: float
    seconds: float
    commit: str
    backlog: int
    of_trace: trace.Options

    def size(self, default: int = 5000) -> int:
        return self.nodes or default

    def benches(self, nodes: int, schedulers: int = 4) -> Benches:
        return Benches(nodes, [f"scheduler-{index}" for index in range(schedulers)], self.runs, _progress)

    def scaling(self, series: scaling.Series) -> str:
        return scaling.measure(series, self.runs, _progress)


# Each gives its report, or a coroutine that does.
_Scenarios = dict[str, Callable[[_Options], str | Coroutine[None, None, str]]]

_USUAL: _Scenarios = {
    "small": lambda given: suites.small(given.benches(given.size())),
    "large": lambda given: suites.large(given.benches(10 * given.size(), schedulers=64)),
    "drain": lambda given: drain.measure(given.benches(given.size(4000))),
    "planner": lambda given: planner.measure(given.runs),
    "dumps": lambda given: dumps.measure(given.size(), given.runs),
    "double-booking": lambda _: double_booking.measure(_progress),
    "trace": lambda given: trace.measure(given.of_trace, given.runs, _progress),
    "pods": lambda given: pod_events.measure(given.benches(given.size())),
    "side-by-side": lambda given: side_by_side.measure(given.size(400), given.runs, _progress),
    "many-members": lambda given: given.scaling(scaling.many(given.size(30))),
    "short-of-cpu": lambda given: given.scaling(scaling.short_of_cpu(given.size(2000))),
    "full": lambda given: full.measure(given.size(100), given.backlog, given.runs, _progress),
    "advise": lambda given: advice.measure(given.size(32), given.runs, _progress),
    "replica": lambda given: replica.measure(given.size(8000), given.runs, given.seconds, _progress),
    "binder-races": lambda given: races.measure(given.of_trace.workload(), given.runs, _progress),
    "lone-pod": lambda given: lone_pod.measure(given.runs, _progress),
}
_ALL: _Scenarios = {
    **_USUAL,
    "cold-start": lambda given: against.measure(given.benches(given.size()), given.commit),
    "cold-start-bare": lambda given: suites.cold_start_alone(given.benches(given.size())),
    "churn": lambda given: churn.measure(given.minutes, _progress),
    "group-churn": lambda given: group_churn.measure(given.minutes, _progress),
}


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(list(_ALL)))
@click.option(
    "--nodes",
    type=click.IntRange(1),
    help="In place of a scenario's own number. large has tenfold, and many-members and advise so many for "
    "each member.",
)
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Runs of each timing.")
@click.option(
    "--minutes", default=30.0, type=click.FloatRange(0.1), show_default=True, help="Of either churn."
)
@click.option(
    "--seconds", default=8.0, type=click.FloatRange(1), show_default=True, help="Of replica: each load."
)
@click.option(
    "--against",
    "commit",
    default="HEAD",
    metavar="COMMIT",
    show_default=True,
    help="Of cold-start: the other code.",
)
@click.option(
    "--backlog", default=100, type=click.IntRange(1), show_default=True, help="Of full: the pods that wait."
)
@click.option(
    "--trace",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"The folder with {NODE_FILE} and {POD_FILE}. Without it, trace uses seeded rows of the same shape.",
)
@click.option(
    "--every", default=8, type=click.IntRange(1), show_default=True, help="Of trace: take every Nth row."
)
@click.option(
    "--offset", default=0, type=click.IntRange(0), show_default=True, help="Of trace: the first row."
)
@click.option(
    "--share",
    default=70.0,
    type=click.FloatRange(0, 100),
    show_default=True,
    help="Of trace: the percentage of the pods that one member is sent.",
)
@click.option(
    "--rate", default=50.0, type=click.FloatRange(1), show_default=True, help="Of trace: pods a second."
)
def main(
    scenarios: tuple[str, ...],
    nodes: int | None,
    runs: int,
    minutes: float,
    seconds: float,
    commit: str,
    backlog: int,
    **of_trace: Any,
) -> None:
    """Measure the scenarios named, or all but the cold starts and the churns, and print Markdown tables.

    A missed target is reported in the table. A run that leaves the wrong owners, or leaks, exits 1,
    as does one in which Drain or a trace overcommits a node, or Immediate overcommits none.
    """
    try:
        if sys.platform != "linux":
            raise ShufflerError("the benchmarks need Linux: they read CPU time and memory from /proc")
        click.echo(f"{describe_machine(kubernetes_binaries(_progress))}\n- Median and range of {runs} runs.")
        given = _Options(nodes, runs, minutes, seconds, commit, backlog, trace.Options(**of_trace))
        for scenario in scenarios or _USUAL:
            _progress(f"Measuring {scenario}")
            report = _ALL[scenario](given)
            click.echo(f"\n{report if isinstance(report, str) else asyncio.run(report)}")
    except ShufflerError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
