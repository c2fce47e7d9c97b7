"""`shuffler status`."""

import sys
from typing import Any

import click

from shuffler.cli import options


@click.command()
@click.option("-w", "--watch", is_flag=True, help="Keep looking, and print it again whenever it has changed.")
@options.cluster
@options.lease_namespace
@options.as_the_leader
@options.output
@click.pass_obj
def status(
    registry: Any, /, kubeconfig: str | None, context: str | None, output: str, watch: bool, **flags: Any
) -> None:
    """Show each scheduler's state, nodes and target, and its pending pods.

    It also tells who leads, who has paused it and why, and what looks like a mistake.

    HEARTBEAT is the age of the last beat, by the scheduler's clock against yours. <none> means that there is
    no beat, and <unknown> that you may not read its Lease.
    """
    from shuffler.cli.connection import with_client
    from shuffler.cli.status_output import show

    given = options.given(flags, registry)
    try:
        with_client(kubeconfig, context, lambda client: show(client, given, output, watch=watch))
    except KeyboardInterrupt:
        sys.exit(options.INTERRUPTED)
