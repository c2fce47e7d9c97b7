"""Sends reviews to the router over TLS connections that stay open, as the API server does.

It speaks only as much HTTP as that takes. aiohttp's client would cost as much as the router does, and so be
what is measured.
"""

import asyncio
import gc
import itertools
import os
import random
import re
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from shuffler.errors import ShufflerError
from testbed.tasks import for_each

CONNECTIONS = 32

_PATIENCE = 600.0
_REQUEST = (
    b"POST %b?timeout=2s HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: kube-apiserver-admission\r\n"
    b"Accept: application/json, */*\r\nAccept-Encoding: gzip\r\nContent-Type: application/json\r\n"
    b"Content-Length: %d\r\n\r\n%b"
)
_HEAD = re.compile(rb"HTTP/1\.1 200 .*?\r\ncontent-length: (\d+)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Connection:
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    async def post(self, path: bytes, body: bytes) -> bytes:
        self._writer.write(_REQUEST % (path, len(body), body))
        try:
            head = await self._reader.readuntil(b"\r\n\r\n")
            if not (found := _HEAD.match(head)):
                raise ShufflerError(f"the router answered {head!r}")
            return await self._reader.readexactly(int(found[1]))
        except (OSError, EOFError) as error:
            raise ShufflerError(f"the router hung up: {error}") from error


@dataclass(frozen=True)
class Load:
    """Has `ask` send each review, on a connection that is free."""

    _connections: Sequence[Connection]
    _ask: Callable[[Connection], Awaitable[None]]

    async def flat_out(self, count: int) -> None:
        """Each connection asks again as soon as it has its answer."""
        await self._ask_at(itertools.repeat(time.monotonic(), count))

    async def at_rate(self, count: int, rate: float, seed: int) -> list[float]:
        """Poisson arrivals, which no slow answer puts off. Each wait counts from when it was due."""
        rng = random.Random(seed)
        gaps = (rng.expovariate(rate) for _ in range(count - 1))
        return await self._ask_at(itertools.accumulate(gaps, initial=time.monotonic()))

    async def _ask_at(self, times: Iterator[float]) -> list[float]:
        waits = []

        async def work(connection: Connection) -> None:
            for due in times:
                if (pause := due - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                await self._ask(connection)
                waits.append(time.monotonic() - due)

        try:
            async with asyncio.timeout(_PATIENCE):
                await for_each(self._connections, work, len(self._connections))
        except TimeoutError:
            raise ShufflerError(f"the router has not answered a load in {_PATIENCE:.0f} s") from None
        return waits


@asynccontextmanager
async def open_load(
    port: int, ca_file: Path, ask: Callable[[Connection], Awaitable[None]]
) -> AsyncIterator[Load]:
    tls = ssl.create_default_context(cafile=ca_file)
    async with AsyncExitStack() as stack:
        connections = []
        for _ in range(CONNECTIONS):
            reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
            stack.callback(writer.transport.abort)
            connections.append(Connection(reader, writer))
        yield Load(connections, ask)


@contextmanager
def on_separate_cores(pid: int) -> Iterator[None]:
    """And without our own garbage collection, whose pauses would count as the router's."""
    cores = os.sched_getaffinity(0)
    theirs, *ours = cores
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {theirs})
    os.sched_setaffinity(0, ours)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        os.sched_setaffinity(0, cores)
