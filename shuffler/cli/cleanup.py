"""`shuffler cleanup`."""

from collections import Counter

import click

from shuffler.admin.cleanup import find_leftovers, find_stranded, refuse_while_led, remove
from shuffler.cli import options
from shuffler.cli.connection import with_client
from shuffler.cli.output import echo, print_table, warn
from shuffler.errors import ShufflerError
from shuffler.kube.client import Client
from shuffler.kube.errors import StatusError


@click.command()
@options.cluster
@options.lease_namespace
@click.option(
    "--dry-run", is_flag=True, help="Only count what would change, and list the pods that would stop it."
)
@click.option("--keep-owner", is_flag=True, help="Leave the owner annotation, as Gödel's schedulers need it.")
@click.option("--force", is_flag=True, help="Go on although waiting pods are left without a scheduler.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def cleanup(
    kubeconfig: str | None,
    context: str | None,
    leader_elect_namespace: str | None,
    dry_run: bool,
    keep_owner: bool,
    force: bool,
    yes: bool,
) -> None:
    """Take our keys and the binder's taint off every node, once the controller has stopped.

    It stops and lists the waiting pods that would then have no scheduler. It also refuses while a leader
    runs, but cannot see a controller that has --no-leader-elect.

    With --keep-owner, the labels for kube-scheduler still go.
    """

    async def clean(client: Client) -> None:
        if not dry_run:
            await refuse_while_led(client, leader_elect_namespace)
        await _check_pods(client, keep_owner, force)
        leftovers = await find_leftovers(client, keep_owner=keep_owner)
        kinds = Counter(leftover.kind for leftover in leftovers)
        what = ", ".join(f"{count} {kind}{'s' * (count != 1)}" for kind, count in kinds.items())
        if not leftovers:
            echo("Nothing to remove.")
        elif dry_run:
            echo(f"Would remove the controller's keys from {what}.")
        else:
            if not yes:
                click.confirm(f"Remove the controller's keys from {what}?", abort=True, err=True)
                await refuse_while_led(client, leader_elect_namespace)
                if not force:
                    await _check_pods(client, keep_owner, force)
            await remove(client, leftovers)
            echo(f"Removed the controller's keys from {what}.")

    with_client(kubeconfig, context, clean)


async def _check_pods(client: Client, keep_owner: bool, force: bool) -> None:
    try:
        pods = await find_stranded(client, keep_owner=keep_owner)
    except StatusError as error:
        problem = f"cannot tell whether waiting pods would be left without a scheduler: {error}"
    else:
        if not pods:
            return
        rows = (
            (*pod.name.split("/"), pod.scheduler_name, "Gated" if pod.gated else "Pending") for pod in pods
        )
        print_table(
            [dict(zip(("namespace", "name", "scheduler", "status"), row, strict=True)) for row in rows]
        )
        problem = (
            f"{len(pods):,} waiting pod{'s' * (len(pods) > 1)} would have no scheduler, and stay Pending for "
            "good. A pod's scheduler cannot change, so let them be bound first, or delete them"
        )
    if not force:
        raise ShufflerError(f"{problem}. To go on regardless, add --force")
    warn([problem])
