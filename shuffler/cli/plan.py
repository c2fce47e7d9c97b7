"""`shuffler plan`."""

from typing import Any

import click

from shuffler.cli import options
from shuffler.cli.looking import look
from shuffler.cli.output import DOCUMENTS, echo, print_document, print_table, warn
from shuffler.inspection.plan import report
from shuffler.inspection.what_if import WhatIf
from shuffler.spelling import printable


@click.command()
@click.option(
    "--add-scheduler",
    "add",
    multiple=True,
    metavar="NAME",
    help="Imagine that it joins, or returns if it is Inactive. Repeatable.",
)
@click.option(
    "--remove-scheduler", "remove", multiple=True, metavar="NAME", help="Imagine that it is gone. Repeatable."
)
@click.option("--weight", "weights", multiple=True, metavar="NAME=N", help="Imagine this weight. Repeatable.")
@options.lease_namespace
@options.looking
def plan(add: list[str], remove: list[str], weights: list[str], output: str, **flags: Any) -> None:
    """Show the moves that the controller would make. Writes nothing."""
    planned = look(lambda found, _: report(found, WhatIf(add, remove, weights)), flags)
    warn(planned.warnings)
    if output in DOCUMENTS:
        print_document(planned, output)
        return
    print_table(planned.schedulers, "No schedulers.")
    for rows in (planned.pools, planned.moves):
        if rows:
            echo()
            print_table(rows, without=() if output == "wide" else ("cause",))
    sources = f"States are from {planned.state_source}.", f"The policy is {planned.policy_source}."
    echo("\n" + "\n".join(map(printable, [*planned.summary, *sources])))
