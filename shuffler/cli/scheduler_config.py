"""`shuffler scheduler-config`."""

import click

from shuffler.admin.scheduler_config import DEFAULT_IMAGE, DEFAULT_NAMESPACE, SchedulerConfig, to_yaml


@click.command("scheduler-config")
@click.argument("name")
@click.option("-n", "--namespace", default=DEFAULT_NAMESPACE, help="Where it runs and keeps its Lease.")
@click.option("--image", default=DEFAULT_IMAGE, help="Use the minor version of your API server.")
@click.option("--only", type=click.Choice(["config"]), help="Print just the KubeSchedulerConfiguration.")
def scheduler_config(name: str, namespace: str, image: str, only: str | None) -> None:
    """Print all that one confined kube-scheduler needs.

    Pipe it to `kubectl apply -f -`. Pods choose its partition with `spec.schedulerName: NAME`.
    """
    config = SchedulerConfig(name, namespace, image)
    click.echo(to_yaml(config.configuration()) if only else to_yaml(*config.objects()), nl=False)
