"""The command line. Progress goes to stderr and the report to stdout."""

import asyncio
import sys

import click

from benchmarks import churn, cold_start, double_booking
from benchmarks.report import describe_machine, table
from shuffler.errors import InputError, ShufflerError
from shuffler.sandbox import ControlPlane, kubernetes_binaries

SCENARIOS = {"cold-start": cold_start.measure}
DOUBLE_BOOKING = "double-booking"  # It counts nodes and pods, in a table of its own.
CHURN = "churn"  # It takes half an hour, so it runs only when named.


def _progress(message: str) -> None:
    click.echo(message, err=True)


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}, {DOUBLE_BOOKING}; and, only when named, {CHURN}.")
@click.argument(
    "scenarios", nargs=-1, type=click.Choice([*SCENARIOS, DOUBLE_BOOKING, CHURN]), metavar="[SCENARIO]..."
)
@click.option("--nodes", default=5000, type=click.IntRange(1), show_default=True, help="Nodes of 7 kB.")
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Runs of each timing.")
@click.option("--minutes", default=30.0, type=click.FloatRange(0.1), show_default=True, help="Of churn.")
def main(scenarios: tuple[str, ...], nodes: int, runs: int, minutes: float) -> None:
    """Measure the scenarios named, or all, and print a Markdown table.

    A missed target is reported in the table. A run that leaves the wrong owners, or leaks, exits 1,
    as does one in which Drain overcommits a node or Immediate overcommits none.
    """
    try:
        if sys.platform != "linux":
            raise ShufflerError("the benchmarks need Linux: they read CPU time and memory from /proc")
        binaries = kubernetes_binaries(_progress)
        machine = describe_machine(binaries)
        rows, tables = [], []
        for name in scenarios or (*SCENARIOS, DOUBLE_BOOKING):
            _progress(f"{name}: starting etcd and kube-apiserver")
            with ControlPlane(binaries) as plane:
                plane.install_crds()
                if name == CHURN:
                    rows += asyncio.run(churn.measure(plane, minutes, _progress))
                elif name == DOUBLE_BOOKING:
                    tables.append(double_booking.measure(plane, _progress))
                else:
                    rows += asyncio.run(SCENARIOS[name](plane, nodes, runs, _progress))
    except ShufflerError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    if rows:
        tables.insert(0, f"{table(rows)}\n\nMedian (range); runs of each: {runs}.")
    click.echo("\n\n".join([*tables, machine]))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
