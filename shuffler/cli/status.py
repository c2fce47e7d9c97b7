"""`shuffler status`."""

from typing import Any

import click

from shuffler.cli import options
from shuffler.settings import Settings


@click.command()
@options.cluster
@options.liveness
@options.lease_namespace
@options.policy
@options.output
@click.pass_obj
def status(registry: Any, /, kubeconfig: str | None, context: str | None, output: str, **flags: Any) -> None:
    """Show each scheduler's state, nodes and target."""
    from shuffler.cli.connection import with_client
    from shuffler.cli.output import print_json, print_table, printable, warn
    from shuffler.inspection.forecast import status_of

    found, summary = with_client(
        kubeconfig, context, lambda client: status_of(client, Settings(**flags), registry)
    )
    warn(found.warnings)
    rows = [
        {"name": p.name, "state": p.state, "nodes": p.nodes, "target": p.target} for p in summary.partitions
    ]
    if output == "json":
        print_json(
            {
                "schedulers": rows,
                "nodes": len(found.nodes),
                "unowned": summary.unowned,
                "stateSource": found.state_source,
                "leader": found.leader,
                "paused": found.pause,
            }
        )
        return
    print_table(rows, "No Scheduler objects. Apply one to add a partition.")
    click.echo(f"\n{len(found.nodes)} nodes, {summary.unowned} without a live owner.")
    click.echo(f"States are from {printable(found.state_source)}.")
    if found.pause:
        click.echo(f"{found.pause.meaning}. End it with `shuffler resume`.")
