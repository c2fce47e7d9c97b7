"""Lets the events of a watch gather in the kernel, since waking up for one costs more than decoding it."""

import asyncio

import aiohttp

# Behind a read of this size, more may be waiting. It must be well below what one read of the socket yields,
# 32 KiB less an unfinished TLS record, or a watch that has fallen behind would never catch up.
BACKLOG = 12 << 10


async def leave_unread(answer: aiohttp.ClientResponse, seconds: float) -> None:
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
