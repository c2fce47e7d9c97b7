"""`shuffler drain`."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import click
from rich import progress as bars
from rich.console import Console

from shuffler.admin.commands import Commands, with_commands
from shuffler.admin.drain.dependents import find_dependents
from shuffler.admin.drain.next_step import names_served, next_step
from shuffler.admin.drain.start import check, set_weight_to_zero
from shuffler.api.objects import Scheduler
from shuffler.cli import options
from shuffler.cli.connection import with_client
from shuffler.cli.output import echo, print_table, warn
from shuffler.errors import ShufflerError
from shuffler.inspection.drain import Progress, consequences, follow, nodes_of
from shuffler.inspection.survey import Survey, surveyed
from shuffler.kube.client import Client, list_all
from shuffler.kube.resources import SCHEDULERS
from shuffler.spelling import printable
from shuffler.units import format_duration, parse_duration

_LINE_EVERY = 5.0


@click.command()
@click.argument("name")
@options.cluster
@options.lease_namespace
@options.liveness_as_the_leader
@options.what_if_config
@click.option(
    "--timeout",
    type=parse_duration,
    default="0s",
    metavar="DURATION",
    help="Give up waiting after this long, with exit status 1. 0s is never.",
)
@click.pass_obj
def drain(
    registry: Any, /, name: str, timeout: float, kubeconfig: str | None, context: str | None, **flags: Any
) -> None:
    """Take all nodes from a scheduler, so that it can be retired.

    It sets the weight to 0 and waits. Then it lists what still names the scheduler, and the next step.
    Pinned nodes leave too. Nodes go in batches of the controller's --max-unavailable, so a drain usually
    takes ten batches.

    You must be allowed to patch the Scheduler, and to read Schedulers, NodePartitions, nodes and Leases.

    A group needs no drain to shrink: just lower its number of members.
    """
    given = options.given(flags, registry)

    async def run(client: Client) -> None:
        async with aclosing(given):
            found = await surveyed(client, given)
            await _drain(client, found, Commands(kubeconfig, context), name, timeout)

    try:
        with_client(kubeconfig, context, run)
    except KeyboardInterrupt:
        echo("Interrupted. A drain that has begun goes on; run this again to follow it.", err=True)
        sys.exit(options.INTERRUPTED)


async def _drain(client: Client, found: Survey, commands: Commands, name: str, timeout: float) -> None:
    progress = Progress(len(nodes_of(found, name)), [])
    scheduler = check(name, found.schedulers, found.states, has_nodes=progress.nodes > 0)
    if scheduler.draining:
        echo(f"{name} is draining already.", err=True)
    else:
        await set_weight_to_zero(client, name)
        undo = commands.set_weight(name, scheduler.spec.weight)
        echo(with_commands(f"{name} now has weight 0. To undo that:", undo), err=True)
        for consequence in consequences(found, name):
            echo(consequence, err=True)
    try:
        with _display(name, progress.nodes) as show:
            async with asyncio.timeout(timeout or None):
                async for each in follow(client, found, name):
                    show(progress := each)
    except TimeoutError:
        raise ShufflerError(
            f"{name} still has {_nodes(progress.nodes)} after {format_duration(timeout)}. "
            f"{printable(' '.join(progress.obstacles))} Its weight stays 0, so the drain goes on."
        ) from None
    echo(f"{name} has no nodes.\n")
    await _report(client, scheduler, commands)


async def _report(client: Client, scheduler: Scheduler, commands: Commands) -> None:
    schedulers = {each.name: each for each in await list_all(client, SCHEDULERS)}  # Hours may have passed.
    found, unread = await find_dependents(client, names_served(scheduler, schedulers))
    if unread:
        warn([f"{', '.join(unread)} were not checked: {next(iter(unread.values()))}"])
    if found:
        echo("These workloads and unbound pods still name it:")
    rows = [
        {"namespace": each.namespace, "name": each.name, "scheduler": each.scheduler_name} for each in found
    ]
    print_table(
        rows, "Nothing that was checked names it." if unread else "No workload or unbound pod names it."
    )
    for paragraph in next_step(scheduler, schedulers, commands):
        echo(f"\n{paragraph}")


def _nodes(count: int) -> str:
    return f"{count} node{'s' * (count != 1)}"


@contextmanager
def _display(name: str, total: int) -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal. Elsewhere a line when the count has changed, at most every few seconds."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    told: list[str] = []
    last_text, next_line = "", 0.0
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task(f"{name} has {_nodes(total)} left", total=total)

        def show(progress: Progress) -> None:
            nonlocal told, last_text, next_line
            text = f"{name} has {_nodes(progress.nodes)} left"
            bar.update(task, description=text, completed=total - progress.nodes)
            if bar.disable and text != last_text and time.monotonic() >= next_line:
                last_text, next_line = text, time.monotonic() + _LINE_EVERY
                console.print(f"{text}.")
            for obstacle in progress.obstacles:
                if obstacle not in told:
                    console.print(printable(obstacle))
            told = progress.obstacles

        yield show
