"""`shuffler router`."""

from pathlib import Path
from typing import Any

import click

from shuffler.cli import options
from shuffler.cli.options import option
from shuffler.settings import Settings


@click.command()
@options.cluster
@option("--address", "Where to serve POST /route, over TLS.", default="127.0.0.1:9443", type=options.ADDRESS)
@option("--cert-dir", "Holds tls.crt and tls.key. They may change.", required=True, type=Path, metavar="DIR")
@options.metrics_address("127.0.0.1:8081")
@options.liveness
@option("--config", "The controller's policy file, for its `schedulers`.", metavar="FILE")
@option("--shutdown-delay", "How long to go on answering after SIGTERM.", default="0s", type=options.DELAY)
@options.logging
def router(
    scheduler_timeout: float,
    require_heartbeat: bool,
    config: str | None,
    log_level: str,
    log_format: str,
    **rest: Any,
) -> None:
    """Run the webhook that deals a group's pods out among its members."""
    import asyncio

    from shuffler.admission import service
    from shuffler.runtime import logs

    logs.configure(log_level, log_format)
    settings = Settings(
        scheduler_timeout=scheduler_timeout, require_heartbeat=require_heartbeat, config=config
    )
    asyncio.run(service.serve(settings, service.Options(**rest)))
