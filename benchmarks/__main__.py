"""The command line. Progress goes to stderr and the report to stdout."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import click

from benchmarks.binder import races, speed
from benchmarks.groups import pod_events, stream, trace
from benchmarks.groups.churn import run as group_churn
from benchmarks.measuring.bench import Benches, control_plane
from benchmarks.measuring.report import Row, describe_machine, table
from benchmarks.partitions import (
    churn,
    cold_start,
    double_booking,
    drain,
    dumps,
    new_node,
    planner,
    rebalance,
    restart,
    status_updates,
)
from benchmarks.router import speed as router
from shuffler.errors import InputError, ShufflerError
from shuffler.sandbox import kubernetes_binaries
from testbed.trace import NODE_FILE, POD_FILE

USUAL = (
    "small",
    "large",
    "drain",
    "planner",
    "dumps",
    "double-booking",
    "trace",
    "pods",
    "extender",
    "extender-packed",
    "scheduler-cpu",
    "router",
    "binder",
    "binder-races",
)
ALL = (*USUAL, "churn", "group-churn")  # Those take half an hour each, so they run only when named.
_NODES = {"drain": 4000, "extender": 400, "extender-packed": 400, "scheduler-cpu": 2000}


def _progress(message: str) -> None:
    click.echo(message, err=True)


def _benches(nodes: int, schedulers: int, runs: int) -> Benches:
    return Benches(nodes, [f"scheduler-{index}" for index in range(schedulers)], runs, _progress)


async def _small(benches: Benches) -> list[Row]:
    rows = await cold_start.measure(benches, most_mib=85)
    for scenario in (rebalance, new_node, status_updates):
        _progress(scenario.__name__)
        rows += await scenario.measure(benches)
    return [*rows, _stall(benches)]


async def _large(benches: Benches) -> list[Row]:
    rows = await cold_start.measure(benches, most_mib=200)
    return [*rows, *await restart.measure(benches), _stall(benches)]


def _stall(benches: Benches) -> Row:
    name = f"The event loop's longest stall, in all runs on {benches.nodes:,} nodes"
    return Row(name, "ms", [1000 * benches.longest_stall], at_most=250)


def _report(
    scenario: str,
    nodes: int,
    runs: int,
    minutes: float,
    seconds: float,
    eight: bool,
    bare_loop: bool,
    of_trace: trace.Options,
) -> str:
    if scenario in ("extender", "extender-packed"):
        packed = scenario == "extender-packed"
        return stream.behind_extender(nodes, runs, _progress, packed=packed, eight=eight, bare_loop=bare_loop)
    if scenario == "scheduler-cpu":
        return stream.without_extender(nodes, runs, _progress)
    if scenario == "router":
        return asyncio.run(router.measure(nodes, runs, seconds, _progress))
    if scenario == "binder":
        return asyncio.run(speed.measure(nodes, runs, _progress))
    if scenario == "binder-races":
        return asyncio.run(races.measure(of_trace.workload(), runs, _progress))
    if scenario == "trace":
        return trace.measure(of_trace, runs, _progress)
    if scenario in ("planner", "dumps"):
        return table(planner.measure(runs) if scenario == "planner" else dumps.measure(runs))
    if scenario == "small":
        return table(asyncio.run(_small(_benches(nodes, 4, runs))))
    if scenario == "large":
        return table(asyncio.run(_large(_benches(10 * nodes, 64, runs))))
    if scenario == "drain":
        return table(asyncio.run(drain.measure(_benches(nodes, 4, runs))))
    if scenario == "group-churn":
        return group_churn.measure(minutes, _progress)
    if scenario == "pods":
        return asyncio.run(pod_events.measure(_benches(nodes, 4, runs)))
    with control_plane(_progress) as plane:
        if scenario == "double-booking":
            return double_booking.measure(plane, _progress)
        return table(asyncio.run(churn.measure(plane, minutes, _progress)))


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice(ALL))
@click.option(
    "--nodes",
    type=click.IntRange(1),
    help="By default 400 behind the extender, 2,000 in scheduler-cpu, 4,000 in drain, "
    "and 5,000 in small, pods, router and binder. large has ten times as many.",
)
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Runs of each timing.")
@click.option(
    "--minutes", default=30.0, type=click.FloatRange(0.1), show_default=True, help="Of either churn."
)
@click.option(
    "--seconds", default=10.0, type=click.FloatRange(1), show_default=True, help="Of router: each load."
)
@click.option("--eight", is_flag=True, help="Behind the extender: also run eight members.")
@click.option(
    "--bare-loop", is_flag=True, help="Behind the extender: also make a group's writes with no scheduler."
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
    eight: bool,
    bare_loop: bool,
    **of_trace: Any,
) -> None:
    """Measure the scenarios named, or all but the two of churn, and print Markdown tables.

    extender-packed is extender with MostAllocated.

    A missed target is reported in the table. A run that leaves the wrong owners, or leaks, exits 1,
    as does one in which Drain or a trace overcommits a node, or Immediate overcommits none.
    """
    try:
        if sys.platform != "linux":
            raise ShufflerError("the benchmarks need Linux: they read CPU time and memory from /proc")
        click.echo(f"{describe_machine(kubernetes_binaries(_progress))}\n- Median and range of {runs} runs.")
        for scenario in scenarios or USUAL:
            _progress(f"Measuring {scenario}")
            size = nodes or _NODES.get(scenario, 5000)
            click.echo(
                "\n"
                + _report(scenario, size, runs, minutes, seconds, eight, bare_loop, trace.Options(**of_trace))
            )
    except ShufflerError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
