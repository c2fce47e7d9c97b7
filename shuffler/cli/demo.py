"""`shuffler demo`: watch the controller work, with no cluster of your own."""

import click


@click.command()
@click.option(
    "--nodes",
    type=click.IntRange(1, 50_000),
    default=200,
    show_default=True,
    help="How many Node objects to create.",
)
@click.option("--keep", is_flag=True, help="Stay up afterwards, until Ctrl-C, to try things with kubectl.")
def demo(nodes: int, keep: bool) -> None:
    """Show the controller at work on a throwaway local cluster.

    Starts a real etcd and kube-apiserver on loopback, fetching them on first use, and removes the cluster
    when it ends. Your own kubeconfig is never read.
    """
    from shuffler.sandbox.demo import run_demo

    run_demo(nodes=nodes, keep=keep)
