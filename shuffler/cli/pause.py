"""`shuffler pause` and `shuffler resume`."""

import click

from shuffler.admin.pause import set_pause
from shuffler.api.objects import Pause
from shuffler.api.pause_note import LONGEST_REASON
from shuffler.cli import options
from shuffler.cli.connection import with_client
from shuffler.cli.output import echo
from shuffler.errors import InputError, ShufflerError
from shuffler.spelling import printable


@click.command()
@options.cluster
@options.lease_namespace
@click.option("--all", "everything", is_flag=True, help="Do not even place unowned nodes, or mend labels.")
@click.option(
    "--reason",
    default="",
    metavar="TEXT",
    help="Why. `shuffler status` shows it, with your name and the time.",
)
def pause(everything: bool, reason: str = "", **cluster: str | None) -> None:
    """Stop nodes from changing their owner, until `shuffler resume`. New nodes still get one.

    Pause before you upgrade the cluster or restart the schedulers, so that none loses its nodes meanwhile.
    If no leader confirms the pause, it is stored, and the exit status is 1. It is 0 where no leader was ever
    elected, as before the first installation.

    The pause is kept on the leader's Lease. Deleting that ends it only if no replica runs.
    """
    if len(reason) > LONGEST_REASON:
        raise InputError(f"--reason has {len(reason)} characters, and may have at most {LONGEST_REASON}")
    _set(Pause.ALL if everything else Pause.MOVES, printable(" ".join(reason.split())), **cluster)


@click.command()
@options.cluster
@options.lease_namespace
def resume(**cluster: str | None) -> None:
    """End a pause."""
    _set(None, "", **cluster)


def _set(
    wanted: Pause | None,
    reason: str,
    kubeconfig: str | None,
    context: str | None,
    leader_elect_namespace: str | None,
) -> None:
    done = with_client(
        kubeconfig, context, lambda client: set_pause(client, leader_elect_namespace, wanted, reason)
    )
    unconfirmed = (
        f"is stored on the Lease {done.lease}, but no leader has confirmed it: {printable(done.doubt)}"
    )
    if done.replaced:
        echo(f"This {'replaces' if wanted else 'ends'} a pause. {printable(done.replaced)}", err=True)
    if wanted and done.doubt:
        raise ShufflerError(f"the pause {unconfirmed}. Nodes may still move until this command succeeds")
    scope = " This holds only for a controller that uses that namespace." if done.guessed else ""
    echo(f"{wanted.meaning if wanted else 'Not paused'} (Lease {done.lease}).{scope}")
    if done.doubt:
        echo(f"The end of the pause {unconfirmed}.", err=True)
    elif not done.confirmed:
        hint = "If the controller uses another namespace, give it in --leader-elect-namespace, or -n."
        echo(f"No leader holds that Lease at present, so none has confirmed this. {hint}", err=True)
