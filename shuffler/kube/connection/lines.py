"""The lines of a watch. They may gather in the kernel, as waking up for one costs more than decoding it."""

import asyncio
from collections.abc import AsyncGenerator, Callable

import aiohttp

from shuffler.kube.connection.network_errors import NETWORK_ERRORS
from shuffler.kube.transport import Linger

LONGEST_LINE = 64 << 20  # etcd holds objects of 1.5 MiB by default.
# Behind a read of this size, more may be waiting. It must be well below what one read of the socket yields,
# 32 KiB less an unfinished TLS record, or a watch that has fallen behind would never catch up.
FULL_READ = 12 << 10


async def lines_of(
    answer: aiohttp.ClientResponse, linger: Linger | None, lost: Callable[[Exception | str], Exception]
) -> AsyncGenerator[bytes, None]:
    """Blank ones are left out. `lost` makes the error to raise of a cause."""
    unfinished = bytearray()
    try:
        while chunk := await answer.content.readany():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line = b"".join((unfinished, end)) if unfinished else end
                unfinished.clear()
                if line:
                    yield line
            unfinished += rest
            if len(unfinished) > LONGEST_LINE:
                raise lost(f"it sent a line of over {LONGEST_LINE} bytes")
            if linger and len(chunk) < FULL_READ and (seconds := linger()):
                await _leave_unread(answer, seconds)
    except NETWORK_ERRORS as error:
        raise lost(error) from None
    if unfinished:
        raise lost("the stream ended in the middle of a line")


async def _leave_unread(answer: aiohttp.ClientResponse, seconds: float) -> None:
    if not (transport := answer.connection and answer.connection.transport):
        return  # The answer is whole, or broken, and nothing more will come.
    # A TLS transport that is paused goes on reading the socket, until a buffer of its own is full.
    limit_buffer = getattr(transport, "set_read_buffer_limits", lambda high=None: None)
    transport.pause_reading()
    limit_buffer(high=1)
    try:
        await asyncio.sleep(seconds)
    finally:
        if not transport.is_closing():
            limit_buffer()
            transport.resume_reading()
