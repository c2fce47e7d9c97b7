"""The command line. Progress goes to stderr and the report to stdout."""

import asyncio
import sys

import click

from benchmarks import churn, cold_start
from benchmarks.report import describe_machine, table
from shuffler.errors import InputError, ShufflerError
from shuffler.sandbox import ControlPlane, kubernetes_binaries

SCENARIOS = {"cold-start": cold_start.measure}
CHURN = "churn"  # It takes half an hour, so it runs only when named.


def _progress(message: str) -> None:
    click.echo(message, err=True)


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}; and, only when named, {CHURN}.")
@click.argument("scenarios", nargs=-1, type=click.Choice([*SCENARIOS, CHURN]), metavar="[SCENARIO]...")
@click.option("--nodes", default=5000, type=click.IntRange(1), show_default=True, help="Nodes of 7 kB.")
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Runs of each timing.")
@click.option("--minutes", default=30.0, type=click.FloatRange(0.1), show_default=True, help="Of churn.")
def main(scenarios: tuple[str, ...], nodes: int, runs: int, minutes: float) -> None:
    """Measure the scenarios named, or all, and print a Markdown table.

    A missed target is reported in the table. A run that leaves the wrong owners, or leaks, exits 1.
    """
    try:
        if sys.platform != "linux":
            raise ShufflerError("the benchmarks need Linux: they read CPU time and memory from /proc")
        binaries = kubernetes_binaries(_progress)
        machine = describe_machine(binaries)
        rows = []
        for name in scenarios or SCENARIOS:
            _progress(f"{name}: starting etcd and kube-apiserver")
            with ControlPlane(binaries) as plane:
                plane.install_crds()
                if name == CHURN:
                    rows += asyncio.run(churn.measure(plane, minutes, _progress))
                else:
                    rows += asyncio.run(SCENARIOS[name](plane, nodes, runs, _progress))
    except ShufflerError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    click.echo(f"{table(rows)}\n\nMedian (range); runs of each: {runs}.\n\n{machine}")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
