"""Plain aiohttp access to the sandbox, so that no check runs the product's client."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import aiohttp

from shuffler.errors import ShufflerError
from testbed.control_plane import ControlPlane

JSON = "application/json"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
PATCHING = {"Content-Type": "application/merge-patch+json", "Accept": METADATA}


@asynccontextmanager
async def connect(plane: ControlPlane, url: str | None = None) -> AsyncIterator[aiohttp.ClientSession]:
    """An administrator's session. Its user agent, which ends up in `managedFields`, is the controller's."""
    async with aiohttp.ClientSession(
        url or plane.url,
        connector=aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=plane.ca_file)),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Authorization": f"Bearer {plane.token}", "User-Agent": "node-shuffler/comparison"},
    ) as session:
        yield session


async def send(
    session: aiohttp.ClientSession,
    method: str,
    path: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
) -> bytes:
    """The reply's body. Nothing is retried: a run with a failed request measures something else."""
    try:
        async with session.request(method, path, data=body, headers=headers) as response:
            reply = await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ShufflerError(f"{method} {path} failed: {str(error) or 'timed out'}") from error
    if not response.ok:
        detail = " ".join(reply.decode(errors="replace").split())[:400]
        raise ShufflerError(f"{method} {path} failed: {response.status} {detail}")
    return reply
