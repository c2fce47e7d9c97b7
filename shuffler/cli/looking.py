"""What `plan` and `explain` share: a forecast from the cluster or from files."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from shuffler.cli.output import printable
from shuffler.inspection.dump.cluster import survey_files
from shuffler.inspection.forecast import Forecast, forecast
from shuffler.inspection.pods import with_pods
from shuffler.inspection.survey import survey
from shuffler.inspection.what_if import WhatIf
from shuffler.kube.client import Client
from shuffler.kube.http import connect
from shuffler.plugins.registry import Registry
from shuffler.policy.source import PolicySource
from shuffler.runtime.timing import wall_clock
from shuffler.settings import Settings


def look(
    registry: Registry | None,
    what_if: WhatIf,
    *,
    files: Sequence[str],
    kubeconfig: str | None,
    context: str | None,
    **flags: Any,
) -> Forecast:
    async def run() -> Forecast:
        settings = Settings(**flags)
        source = PolicySource(settings, registry)
        try:
            if files:
                with _progress() as progress:
                    found = survey_files(files, settings, source.current, progress)
            else:
                async with connect(kubeconfig, context) as connection:
                    client = Client(connection)
                    found = await survey(client, settings, source.current, wall_clock())
                    if any(each.spec.group for each in found.schedulers.values()):
                        found = await with_pods(client, found)
            imagined, changes = what_if.apply(found, source.current)
            return await forecast(imagined, source.current, changes)
        finally:
            await source.close()

    return asyncio.run(run())


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal. Elsewhere a line every few seconds, so that a quick read says nothing."""
    console, last = Console(stderr=True), time.monotonic()
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Reading", total=1)

        def show(name: str, fraction: float) -> None:
            nonlocal last
            if time.monotonic() >= last + (0.1 if console.is_terminal else 5):
                last = time.monotonic()
                bar.update(task, description=f"Reading {printable(name)}", completed=fraction)
                if not console.is_terminal:
                    click.echo(f"Reading {printable(name)}: {fraction:.0%}", err=True)

        yield show
