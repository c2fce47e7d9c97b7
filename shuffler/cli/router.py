"""`shuffler router`."""

import asyncio
from pathlib import Path
from typing import Any

import click

from shuffler.admission import service
from shuffler.cli import options
from shuffler.cli.options import option
from shuffler.runtime import logs
from shuffler.settings import Settings
from shuffler.units import Address


@click.command()
@options.cluster
@option(
    "--address",
    "Where to serve POST /route and POST /bind, over TLS.",
    default="127.0.0.1:9443",
    type=options.ADDRESS,
)
@option(
    "--advertise-address",
    "Where the other replicas reach this one. Without it: --address, with the host's own address in place "
    "of 0.0.0.0.",
    type=options.ADDRESS,
)
@option(
    "--cert-dir",
    "Holds tls.crt and tls.key. They may change. Without it: the router makes its own.",
    type=Path,
    metavar="DIR",
)
@options.metrics_address("127.0.0.1:8081")
@options.liveness
@option("--config", "The controller's policy file, for its `schedulers`.", metavar="FILE")
@option("--shutdown-delay", "How long to go on answering after SIGTERM.", default="0s", type=options.DELAY)
@options.leader_election
@options.logging
def router(
    kubeconfig: str | None,
    context: str | None,
    address: Address,
    advertise_address: Address | None,
    cert_dir: Path | None,
    metrics_address: Address,
    shutdown_delay: float,
    log_level: str,
    log_format: str,
    **settings: Any,
) -> None:
    """Run the webhooks that deal out a group's pods, and keep a node from being double-booked."""
    logs.configure(log_level, log_format)
    chosen = service.Options(
        kubeconfig, context, address, advertise_address, metrics_address, cert_dir, shutdown_delay
    )
    asyncio.run(service.serve(Settings(**settings), chosen))
