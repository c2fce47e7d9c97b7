"""`python -m benchmarks.upgrade`. Needs Linux and the repository's history."""

import asyncio
import itertools
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.upgrade.releases import check_out
from benchmarks.upgrade.story import INSTALL, PARTS, Story
from shuffler.errors import ShufflerError
from testbed.workload import first_failure

_ORDERS = [",".join(order) for order in itertools.permutations(PARTS)]


@click.command(context_settings={"show_default": True})
@click.option("--from", "commit", default="25338e0", metavar="COMMIT", help="The older release.")
@click.option("--tool", "tools", type=click.Choice(list(INSTALL)), multiple=True, default=list(INSTALL))
@click.option(
    "--order",
    "orders",
    type=click.Choice(_ORDERS),
    multiple=True,
    default=[_ORDERS[0], _ORDERS[-1]],
    help="In which the parts get their new pods. Repeatable.",
)
@click.option("--gap", default=20.0, help="The seconds from one part to the next.")
def main(commit: str, tools: tuple[str, ...], orders: tuple[str, ...], gap: float) -> None:
    """Upgrade a busy group and roll it back. Fails if a pod is lost, or a node overcommitted or stuck."""
    broken = False
    with tempfile.TemporaryDirectory() as folder:
        try:
            old, new = check_out(commit, Path(folder, "old")), check_out(None, Path(folder, "new"))
            if old.version == new.version:
                raise ShufflerError(f"{commit} is version {new.version} too; give an older release in --from")
            for tool, order in itertools.product(tools, orders):
                click.echo(f"From {old.version} to {new.version} and back with {tool}, in the order {order}")
                faults = asyncio.run(Story(old, new, tool, tuple(order.split(",")), gap).play())
                for line in [f"BROKEN: {fault}" for fault in faults] or ["Every promise was kept."]:
                    click.echo(f"  {line}")
                broken |= bool(faults)
        except* ShufflerError as errors:
            raise click.ClickException(str(first_failure(errors))) from None
    sys.exit(broken)


main()
