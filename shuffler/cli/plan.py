"""`shuffler plan`."""

from typing import Any

import click

from shuffler.cli import options


@click.command()
@click.option(
    "--add-scheduler", "add", multiple=True, metavar="NAME", help="Imagine that it joins. Repeatable."
)
@click.option(
    "--remove-scheduler", "remove", multiple=True, metavar="NAME", help="Imagine that it is gone. Repeatable."
)
@click.option("--weight", "weights", multiple=True, metavar="NAME=N", help="Imagine this weight. Repeatable.")
@options.looking
@click.pass_obj
def plan(
    registry: Any, /, add: list[str], remove: list[str], weights: list[str], output: str, **flags: Any
) -> None:
    """Show the moves that the controller would make. Writes nothing."""
    import asyncio

    from shuffler.cli.looking import look
    from shuffler.cli.output import print_json, print_table, printable, warn
    from shuffler.inspection.plan import report
    from shuffler.inspection.what_if import WhatIf

    planned = asyncio.run(report(look(registry, WhatIf(add, remove, weights), **flags)))
    warn(planned.warnings)
    if output == "json":
        print_json(planned)
        return
    print_table(planned.schedulers, "No schedulers.")
    for rows in (planned.pools, planned.loans, planned.moves):
        if rows:
            click.echo()
            print_table(rows)
    lines = [
        f"Moves: {len(planned.moves)}"
        + (f", because {planned.cause}." if planned.moves and planned.cause else ".")
    ]
    if planned.tolerated:
        lines.append(
            f"An exact plan would make {planned.tolerated} more, but the drift is within the tolerance."
        )
    if planned.unplaceable:
        lines.append(f"Nodes that no Active scheduler may take: {planned.unplaceable}.")
    click.echo("\n" + "\n".join(map(printable, [*lines, f"States are from {planned.state_source}."])))
