"""`shuffler run`."""

import asyncio
from typing import Any

import click

from shuffler import service
from shuffler.cli import options
from shuffler.cli.options import DEFAULTS, duration, option
from shuffler.plugins.registry import Registry
from shuffler.runtime import logs
from shuffler.settings import DEFAULT_TOLERANCE, Settings
from shuffler.units import Address


@click.command()
@options.cluster
@options.metrics_address("127.0.0.1:8080")
@option(
    "--ui-address",
    "Where to serve the web page, which has no login. Without it: nowhere.",
    type=options.ADDRESS,
)
@options.liveness
@duration("--settle", "Quiet time after a change to the schedulers before nodes are placed.", zero=True)
@duration("--rebalance-delay", "Further wait before nodes are moved for fairness.", zero=True)
@option("--config", "The policy file. A flag wins over it.", metavar="FILE")
@option("--tolerance", f"{options.TOLERANCE} Without it: {DEFAULT_TOLERANCE}.", type=options.NODE_COUNT)
@option("--spread-by", options.SPREAD_BY, multiple=True, type=options.SPREAD_KEY)
@option("--concurrency", "Writes in flight.", default=DEFAULTS.concurrency, type=click.IntRange(1, 1000))
@option(
    "--max-moves-per-second",
    "Limit on moves away from a live owner.",
    default=f"{DEFAULTS.max_moves_per_second:g}",
    type=options.RATE,
)
@duration("--drain-delay", "How long a draining scheduler gets to see a label go, and to go quiet.")
@duration("--handoff-timeout", "How long a handoff waits for an answer, or for pods that make no progress.")
@option(
    "--max-unavailable",
    "How much of a partition may be Releasing at once. At least one node may. A percentage is of the "
    "partition's size when its nodes began to leave.",
    default=str(DEFAULTS.max_unavailable),
    type=options.NODE_COUNT,
)
@option("--dry-run", "Decide and log, but write nothing and take no Lease.", is_flag=True)
@duration("--watch-timeout", "A watch that has been silent this long is opened anew.")
@option("--leader-elect/--no-leader-elect", "Write only while holding the leader Lease.", default=True)
@options.leader_election
@options.logging
@click.pass_obj
def run(
    registry: Registry | None,
    /,
    kubeconfig: str | None,
    context: str | None,
    metrics_address: Address,
    ui_address: Address | None,
    log_level: str,
    log_format: str,
    **settings: Any,
) -> None:
    """Run the controller."""
    logs.configure(log_level, log_format)
    endpoints = service.Endpoints(kubeconfig, context, metrics_address, ui_address)
    asyncio.run(service.serve(Settings(**settings), registry, endpoints))
