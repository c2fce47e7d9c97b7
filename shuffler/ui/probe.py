"""Whether the API server answers. A frozen one keeps the watches open, so they take minutes to tell."""

import asyncio
from http import HTTPStatus

from shuffler.kube.client import Client, named
from shuffler.kube.errors import StatusError, UnreachableError
from shuffler.kube.resources import SCHEDULERS
from shuffler.ui.on_demand import OnDemand

_TIMEOUT = 3.0
_REST = 1.0


def api_probe(client: Client) -> OnDemand[None]:
    """Its `problem` is the answer."""

    async def probe() -> None:
        try:
            async with asyncio.timeout(_TIMEOUT):
                await client.list(SCHEDULERS, named("node-shuffler-probe"))  # Every replica may list these.
        except TimeoutError:
            raise UnreachableError(f"no answer within {_TIMEOUT:g}s") from None
        except StatusError as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:  # A refusal is an answer.
                raise

    return OnDemand(probe, lambda _: _REST)
