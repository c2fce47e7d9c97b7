"""What `plan` and `explain` share: a look at the cluster, or at files."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from shuffler.api.objects import ApiObject
from shuffler.cli.connection import with_client
from shuffler.cli.output import printable
from shuffler.inspection.configuration import Configuration, Given, configured
from shuffler.inspection.dump.cluster import leader_lease_in, read_dump, survey_dump
from shuffler.inspection.forecast import Forecast, forecast
from shuffler.inspection.pod_explanation import PodExplanation, explain_pod
from shuffler.inspection.pods import pod_in, read_pod
from shuffler.inspection.survey import Survey, surveyed
from shuffler.inspection.what_if import WhatIf
from shuffler.kube.client import Client
from shuffler.policy.source import Policy


def look(
    given: Given, what_if: WhatIf, files: Sequence[str], kubeconfig: str | None, context: str | None
) -> Forecast:
    async def imagine(found: Survey, policy: Policy) -> Forecast:
        imagined, changes = what_if.apply(found, policy)
        return await forecast(imagined, policy, changes)

    async def at_files() -> Forecast:
        objects = _read(files)
        async with aclosing(given):
            found, configuration = _surveyed_dump(objects, given)
            return await imagine(found, configuration.policy)

    async def at_cluster(client: Client) -> Forecast:
        async with aclosing(given):
            found, configuration = await surveyed(client, given)
            return await imagine(found, configuration.policy)

    return asyncio.run(at_files()) if files else with_client(kubeconfig, context, at_cluster)


def look_at_pod(
    given: Given,
    namespace: str | None,
    name: str,
    files: Sequence[str],
    kubeconfig: str | None,
    context: str | None,
) -> PodExplanation:
    async def at_files() -> PodExplanation:
        objects = _read(files, pods=True)
        async with aclosing(given):
            found, _ = _surveyed_dump(objects, given)
        return explain_pod(pod_in(objects, namespace, name), found)

    async def at_cluster(client: Client) -> PodExplanation:
        async with aclosing(given):
            pod = await read_pod(client, namespace or client.namespace, name)
            found, _ = await surveyed(client, given)
        return explain_pod(pod, found)

    return asyncio.run(at_files()) if files else with_client(kubeconfig, context, at_cluster)


def _read(files: Sequence[str], *, pods: bool = False) -> list[ApiObject]:
    with _progress() as progress:
        return read_dump(files, progress, pods=pods)


def _surveyed_dump(objects: Sequence[ApiObject], given: Given) -> tuple[Survey, Configuration]:
    lease = leader_lease_in(objects, given.settings.leader_elect_namespace)
    configuration = configured(given, lease)
    return survey_dump(objects, configuration, lease), configuration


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
