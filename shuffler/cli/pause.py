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

    done = with_client(kubeconfig, context, lambda client: set_pause(client, leader_elect_namespace, wanted))
    scope = " This holds only for a controller that uses that namespace." if done.guessed else ""
    click.echo(f"{wanted.meaning if wanted else 'Not paused'} (Lease {done.lease}).{scope}")
    if done.holder is None:
        hint = "If the controller uses another namespace, give it in --leader-elect-namespace."
        click.echo(f"No leader holds that Lease at present, so none has confirmed this. {hint}", err=True)
    elif not done.confirmed:
        hint = "It is stored for whoever leads next."
        click.echo(f"{done.holder} has not renewed that Lease, so has not confirmed this. {hint}", err=True)
