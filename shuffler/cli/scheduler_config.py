"""`shuffler scheduler-config`."""

import asyncio
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from shuffler.admin.base_configuration import remarks
from shuffler.admin.base_file import read_base
from shuffler.admin.group_config import ASSUMED_NODES, MOST_MEMBERS, GroupConfig
from shuffler.admin.scheduler_config import (
    DEFAULT_IMAGE,
    DEFAULT_NAMESPACE,
    DEFAULT_REPLICAS,
    MEMBER_QPS,
    REPOSITORY,
    SchedulerConfig,
)
from shuffler.admin.yaml_writer import to_yaml
from shuffler.cli import options
from shuffler.errors import InputError, ShufflerError

_OPTIONAL_CLUSTER_TIMEOUT = 3.0
_OPTIONAL_LOGIN_TIMEOUT = 10.0


@click.command("scheduler-config")
@click.argument("name")
@options.cluster
@click.option("-n", "--namespace", default=DEFAULT_NAMESPACE, help="Where it runs and keeps its Lease.")
@click.option(
    "--image",
    default=DEFAULT_IMAGE,
    help="Without it: that of the API server's version, or the default if no cluster answers.",
)
@click.option("--only", type=click.Choice(["config"]), help="Print just the KubeSchedulerConfiguration.")
@click.option(
    "--members", type=int, metavar="N", help=f"Make a group of NAME, NAME-2 ... NAME-N. Up to {MOST_MEMBERS}."
)
@click.option(
    "--group", metavar="NAME", help="The group's name, such as default-scheduler. Without it: NAME."
)
@click.option("--adopt", multiple=True, metavar="NAME", help="A retired name for NAME to serve. Repeatable.")
@click.option("--nodes", type=click.IntRange(min=0), help="The cluster's size. Without it: counted.")
@click.option(
    "--config", metavar="FILE", help="Your own KubeSchedulerConfiguration to build on, or - for stdin."
)
@click.option(
    "--qps",
    type=float,
    help=f"Of each scheduler's client. Without it: that of --config, else {MEMBER_QPS} for a member.",
)
@click.option("--replicas", default=DEFAULT_REPLICAS, help="Of each scheduler. One of them leads.")
@click.option("--requests", multiple=True, metavar="cpu=N,memory=N", help="Of each replica.")
@click.option("--limits", multiple=True, metavar="cpu=N,memory=N", help="Of each replica.")
def scheduler_config(
    kubeconfig: str | None,
    context: str | None,
    only: str | None,
    members: int | None,
    adopt: tuple[str, ...],
    nodes: int | None,
    config: str | None,
    requests: tuple[str, ...],
    limits: tuple[str, ...],
    **fields: Any,
) -> None:
    """Print all that one confined kube-scheduler needs, or a group of them.

    Pipe it to `kubectl apply -f -`. Pods choose it with `spec.schedulerName: NAME`.

    If you have already deleted the highest member, name it in --adopt once.
    """
    from shuffler.admin.container_resources import parse_resources

    given = click.get_current_context().get_parameter_source
    for flag in ("group", "adopt", "nodes"):
        if members is None and given(flag) is not ParameterSource.DEFAULT:
            raise InputError(f"--{flag} is for a group; add --members")
    base = None if config is None else read_base(config)
    first = SchedulerConfig(**fields, base=base, resources=parse_resources(requests, limits))
    adopted = [name.strip() for value in adopt for name in value.split(",")]
    group = None if members is None else GroupConfig(first, members, nodes, adopted)
    if group and (present := [name for name in adopted if name in group.names]):
        raise InputError(f"{present[0]} is one of the {members} members, so it cannot be adopted")

    notes = list(remarks(base or {}, first.name, first.group))
    if not only and given("image") is ParameterSource.DEFAULT:
        first = replace(first, image=asyncio.run(_image_for_cluster(kubeconfig, context, notes)))
    configs = [first]
    if group:
        group = asyncio.run(
            _fitted_to_cluster(replace(group, template=first), kubeconfig, context, notes, bool(only))
        )
        configs = group.member_configs()
    documents = [each for one in configs for each in ([one.configuration()] if only else one.objects())]
    for note in notes:  # Only now, so that an error stands alone.
        click.echo(note, err=True)
    click.echo(to_yaml(*documents), nl=False)


async def _image_for_cluster(kubeconfig: str | None, context: str | None, notes: list[str]) -> str:
    """A cluster that the user has named must answer. Any other gets a moment, and no login."""
    from shuffler.kube.client import REQUEST_TIMEOUT
    from shuffler.kube.connection.kubeconfig import load_config
    from shuffler.kube.server_version import server_version

    named = bool(kubeconfig or context)
    timeout = REQUEST_TIMEOUT if named else _OPTIONAL_CLUSTER_TIMEOUT
    try:
        version = await server_version(load_config(kubeconfig, context), timeout, may_log_in=named)
    except ShufflerError as error:
        if named:
            raise
        advice = "If your API server has another minor version, pass --image."
        notes.append(f"Using {DEFAULT_IMAGE}, as the cluster's version is unknown ({error}). {advice}")
        return DEFAULT_IMAGE
    return f"{REPOSITORY}:{version}"


async def _fitted_to_cluster(
    group: GroupConfig, kubeconfig: str | None, context: str | None, notes: list[str], only_config: bool
) -> GroupConfig:
    """This does log in, since a name that is not adopted would orphan pods."""
    from shuffler.admin.commands import Commands
    from shuffler.admin.resizing import Resizing
    from shuffler.kube.client import REQUEST_TIMEOUT, Client, list_all
    from shuffler.kube.errors import StatusError
    from shuffler.kube.http import connect
    from shuffler.kube.node_count import count_nodes
    from shuffler.kube.resources import SCHEDULERS

    named = bool(kubeconfig or context)
    timeout = REQUEST_TIMEOUT if named else _OPTIONAL_LOGIN_TIMEOUT
    schedulers, problem = None, None
    try:
        async with connect(kubeconfig, context) as connection:
            schedulers = await list_all(Client(connection, timeout), replace(SCHEDULERS, optional=True))
            if group.nodes is None and group.needs_nodes:
                group = replace(group, nodes=await count_nodes(connection, timeout))
    except ShufflerError as error:
        if named and schedulers is None:
            raise
        if isinstance(error, StatusError) and schedulers is None and not group.retired:
            # A cluster is there, and applying the output would erase the names that it has adopted.
            raise ShufflerError(
                f"the group's retired names are unknown ({error}); try again, or name them in --adopt"
            ) from None
        problem = error
    if schedulers is None:
        notes.append(
            f"The group's present members are unknown ({problem}). If it has had more than {group.members}, "
            "pass each retired name in --adopt, or their pods stay Pending."
        )
    if group.nodes is None and group.needs_nodes:
        cause = "" if schedulers is None else f" ({problem})"
        notes.append(f"Assuming {ASSUMED_NODES:,} nodes, as they could not be counted{cause}. Pass --nodes.")
    resizing = Resizing(group, schedulers or ())
    if not only_config:
        resizing.check()
    notes += resizing.advice(Commands(kubeconfig, context))
    return replace(group, retired=[*group.retired, *resizing.retired()])
