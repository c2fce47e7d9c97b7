"""`shuffler scheduler-config`."""

import asyncio
from dataclasses import replace

import click
from click.core import ParameterSource

from shuffler.admin.scheduler_config import (
    DEFAULT_IMAGE,
    DEFAULT_NAMESPACE,
    REPOSITORY,
    SchedulerConfig,
    to_yaml,
)
from shuffler.cli import options
from shuffler.errors import ShufflerError

_OPTIONAL_CLUSTER_TIMEOUT = 3.0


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
def scheduler_config(
    name: str, kubeconfig: str | None, context: str | None, namespace: str, image: str, only: str | None
) -> None:
    """Print all that one confined kube-scheduler needs.

    Pipe it to `kubectl apply -f -`. Pods choose its partition with `spec.schedulerName: NAME`.
    """
    config = SchedulerConfig(name, namespace, image)
    if not only and click.get_current_context().get_parameter_source("image") is ParameterSource.DEFAULT:
        config = replace(config, image=asyncio.run(_image_for_cluster(kubeconfig, context)))
    click.echo(to_yaml(config.configuration()) if only else to_yaml(*config.objects()), nl=False)


async def _image_for_cluster(kubeconfig: str | None, context: str | None) -> str:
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
        click.echo(
            f"Using {DEFAULT_IMAGE}, as the cluster's version is unknown ({error}). {advice}", err=True
        )
        return DEFAULT_IMAGE
    return f"{REPOSITORY}:{version}"
