"""`shuffler pause` and `shuffler resume`."""

import click

from shuffler.api.objects import Pause
from shuffler.cli import options


@click.command()
@options.cluster
@options.lease_namespace
@click.option("--all", "everything", is_flag=True, help="Do not even place nodes that have no owner.")
def pause(everything: bool, **cluster: str | None) -> None:
    """Stop every change of owner, until `shuffler resume`."""
    _set(Pause.ALL if everything else Pause.MOVES, **cluster)


@click.command()
@options.cluster
@options.lease_namespace
def resume(**cluster: str | None) -> None:
    """End a pause."""
    _set(None, **cluster)


def _set(
    wanted: Pause | None, kubeconfig: str | None, context: str | None, leader_elect_namespace: str | None
) -> None:
    from shuffler.admin.pause import set_pause
    from shuffler.cli.connection import with_client
    from shuffler.runtime.timing import wall_clock

    lease = with_client(kubeconfig, context, lambda client: set_pause(client, leader_elect_namespace, wanted))
    click.echo(f"{wanted.meaning if wanted else 'Not paused'} (Lease {lease}).")
    if lease.leader(wall_clock()) is None:
        hint = "If the controller uses another namespace, give it in --leader-elect-namespace."
        click.echo(f"No leader holds that Lease at present. {hint}", err=True)
