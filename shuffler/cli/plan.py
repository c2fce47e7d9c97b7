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
@options.lease_namespace
@options.looking
@click.pass_obj
def plan(
    registry: Any,
    /,
    add: list[str],
    remove: list[str],
    weights: list[str],
    files: list[str],
    kubeconfig: str | None,
    context: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Show the moves that the controller would make. Writes nothing."""
    import asyncio

    from shuffler.cli.looking import look
    from shuffler.cli.output import DOCUMENTS, print_document, print_table, printable, warn
    from shuffler.inspection.plan import report
    from shuffler.inspection.what_if import WhatIf

    ahead = look(options.given(flags, registry), WhatIf(add, remove, weights), files, kubeconfig, context)
    planned = asyncio.run(report(ahead))
    warn(planned.warnings)
    if output in DOCUMENTS:
        print_document(planned, output)
        return
    print_table(planned.schedulers, "No schedulers.")
    for rows in (planned.pools, planned.moves):
        if rows:
            click.echo()
            print_table(rows, without=() if output == "wide" else ("cause",))
    sources = f"States are from {planned.state_source}.", f"The policy is {planned.policy_source}."
    click.echo("\n" + "\n".join(map(printable, [*planned.summary, *sources])))
