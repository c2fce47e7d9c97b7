"""How a standby passes a bind on to the leader.

It trusts the certificate whose fingerprint is on the Lease, so replicas need no authority in common.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from http import HTTPStatus

import aiohttp
import msgspec

from shuffler.admission.binder.binder import AskPeer, Binder, Endpoint
from shuffler.admission.binder.verdict import Verdict
from shuffler.admission.reviews import Unreadable, checked
from shuffler.admission.values import Bind
from shuffler.runtime.logs import Log
from shuffler.units import Address

log = Log(__name__)

PATH = "/bind/leader"
_MOST_CONNECTIONS = 64
_IDLE = 10.0  # Less than the server allows, so that no bind is sent on a connection that it is closing.


@asynccontextmanager
async def asking_peers() -> AsyncIterator[AskPeer]:
    connector = aiohttp.TCPConnector(limit=0, limit_per_host=_MOST_CONNECTIONS, keepalive_timeout=_IDLE)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:

        async def ask(leader: Endpoint, bind: Bind) -> Verdict | None:
            try:
                url, fingerprint = _read(leader)
                body = msgspec.json.encode(bind)
                async with session.post(url, data=body, ssl=fingerprint, allow_redirects=False) as answer:
                    if answer.status == HTTPStatus.OK:
                        return msgspec.json.decode(await answer.read(), type=Verdict)
            except (aiohttp.ClientError, ValueError) as error:
                log.recurring(
                    "Cannot reach the binder's leader", address=leader.address[:300], problem=str(error)
                )
            return None

        yield ask


async def answer(binder: Binder, body: bytes) -> bytes | None:
    """The leader's side. None if this replica does not lead."""
    try:
        bind = checked(msgspec.json.decode(body, type=Bind))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"the body is not a bind: {error}") from None
    verdict = await binder.as_leader(bind)
    return msgspec.json.encode(verdict) if verdict else None


@lru_cache(maxsize=4)
def _read(leader: Endpoint) -> tuple[str, aiohttp.Fingerprint]:
    """aiohttp reuses a connection only for the very same fingerprint object."""
    return f"https://{Address.parse(leader.address)}{PATH}", aiohttp.Fingerprint(
        bytes.fromhex(leader.fingerprint)
    )
