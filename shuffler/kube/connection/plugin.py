"""Runs a credential plugin off the event loop, under a timeout, and leaves no process behind."""

import asyncio
import math
import os
import signal
import sys
import textwrap
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from shuffler.kube.connection.config import CredentialPlugin
from shuffler.kube.errors import UnreachableError

TIMEOUT = 30.0
_PROGRAM = Path(__file__).with_name("plugin_process.py")


class Issued(msgspec.Struct, frozen=True, rename="camel"):
    """An ExecCredential's status."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None
    oidc: dict[str, str] | None = None  # The provider's config for the next run: refresh tokens rotate.


class _Reply(msgspec.Struct, frozen=True):
    status: Issued | None = None
    error: str = ""


async def run_plugin(plugin: CredentialPlugin) -> Issued:
    try:
        async with asyncio.timeout(TIMEOUT):
            output = await _run_process(msgspec.json.encode(plugin.request))
        reply = msgspec.json.decode(output, type=_Reply)
    except TimeoutError:
        cause = f"no answer in {TIMEOUT:g}s"
    except (OSError, msgspec.DecodeError) as error:
        cause = str(error)
    else:
        issued = reply.status
        if issued and (issued.token or (issued.client_certificate_data and issued.client_key_data)):
            return issued
        cause = textwrap.shorten(reply.error, 400) or "it gave neither a token nor a certificate and key"
    raise UnreachableError(
        f"credential plugin {plugin.name!r} failed: {cause}; check that kubectl can log in without a prompt"
    )


async def _run_process(request: bytes) -> bytes:
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",  # Or our http.py, beside the program, would shadow the standard library's.
        _PROGRAM,
        str(math.ceil(2 * TIMEOUT)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        output, _ = await process.communicate(request)
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        raise ChildProcessError(f"its process ended with status {process.returncode}")
    return output
