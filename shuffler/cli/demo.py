"""`shuffler demo`: watch the controller work, with no cluster of your own."""

import click

from shuffler.errors import InputError
from shuffler.plugins.registry import Registry
from shuffler.sandbox.demo import group, partitions
from shuffler.sandbox.demo.run import run_demo


@click.command()
@click.option(
    "--story",
    type=click.Choice(["group", "partitions"]),
    help="group: four kube-schedulers share one stream of pods. partitions: schedulers join and fall silent. "
    "Without it: group, but partitions with --config or --kube-scheduler.",
)
@click.option("--nodes", type=click.IntRange(1, 50_000), default=200, help="How many Node objects to create.")
@click.option("--keep", is_flag=True, help="Stay up afterwards, until Ctrl-C, to try things with kubectl.")
@click.option("--config", metavar="FILE", help="A policy file for the demo's controller.")
@click.option(
    "--kube-scheduler",
    is_flag=True,
    help="Run real kube-schedulers, first unconfined and then partitioned, and count overcommitted nodes.",
)
@click.pass_obj
def demo(
    registry: Registry | None,
    /,
    story: str | None,
    nodes: int,
    keep: bool,
    config: str | None,
    kube_scheduler: bool,
) -> None:
    """Show the controller at work on a throwaway local cluster.

    Starts a real etcd and kube-apiserver on loopback, fetching them on first use, and removes the cluster
    when it ends. Your own kubeconfig is never read.

    The story group takes about two minutes. It compares one kube-scheduler with four that race, and with a
    group of four. Then one member gets most of the demand, and pods of high priority.

    For a policy to work on, the schedulers are batch, services, training and analytics. The nodes have the
    labels topology.kubernetes.io/zone (zone-a to zone-c) and example.com/rack (r1 to r6), and a few have
    accelerator=gpu.
    """
    flag = "--kube-scheduler" if kube_scheduler else config and "--config"
    if flag and story == "group":
        raise InputError(f"{flag} does not go with --story group; leave one of them out")
    if flag or story == "partitions":
        tell = partitions.unconfined_then_partitioned if kube_scheduler else partitions.join_and_fall_silent
    elif nodes < group.MEMBERS:
        raise InputError(f"--story group needs --nodes of at least {group.MEMBERS}, one for each member")
    else:
        tell = group.one_scheduler_then_a_group
    run_demo(tell, nodes=nodes, keep=keep, config=config, registry=registry)
