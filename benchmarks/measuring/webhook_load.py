"""Sends reviews to the router over TLS connections that stay open, as the API server does.

It writes requests that were made beforehand, and reads no JSON. aiohttp's client would cost as much as the
router does, and so be what is measured.
"""

import asyncio
import gc
import itertools
import os
import random
import re
import ssl
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from yarl import URL

from benchmarks.router.reviews import Review
from shuffler.errors import ShufflerError
from testbed.tasks import for_each

CONNECTIONS = 32

_PATIENCE = 60.0
_HEAD = re.compile(rb"HTTP/1\.1 200 .*?\r\ncontent-length: (\d+)", re.DOTALL | re.IGNORECASE)

_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Load:
    """Goes round the reviews, and keeps every answer."""

    def __init__(self, url: URL, connections: Sequence[_Connection], reviews: Sequence[Review]) -> None:
        head = (
            f"POST {url.path}?timeout=2s HTTP/1.1\r\nHost: {url.authority}\r\n"
            "User-Agent: kube-apiserver-admission\r\nAccept: application/json, */*\r\n"
            "Accept-Encoding: gzip\r\nContent-Type: application/json\r\nContent-Length: "
        ).encode()
        requests = [(each, b"%b%d\r\n\r\n%b" % (head, len(each.body), each.body)) for each in reviews]
        self._requests = itertools.cycle(requests)
        self._connections = connections
        self.answered: list[tuple[Review, bytes]] = []

    async def flat_out(self, seconds: float) -> None:
        """Each connection asks again as soon as it has its answer."""
        end = time.monotonic() + seconds
        await self._ask_at(itertools.takewhile(lambda now: now < end, iter(time.monotonic, None)), seconds)

    async def at_once(self, count: int) -> None:
        """As `flat_out`, for so many reviews."""
        await self._ask_at(itertools.repeat(time.monotonic(), count), 0)

    async def at_rate(self, rate: float, seconds: float, seed: int) -> list[float]:
        """Poisson arrivals, which no slow answer puts off. Each wait counts from when it was due."""
        rng = random.Random(seed)
        gaps = (rng.expovariate(rate) for _ in range(round(rate * seconds) - 1))
        return await self._ask_at(itertools.accumulate(gaps, initial=time.monotonic()), seconds)

    async def _ask_at(self, times: Iterator[float], seconds: float) -> list[float]:
        waits = []

        async def work(connection: _Connection) -> None:
            for due in times:
                if (pause := due - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                await self._ask(*connection)
                waits.append(time.monotonic() - due)

        try:
            async with asyncio.timeout(seconds + _PATIENCE):
                await for_each(self._connections, work, len(self._connections))
        except TimeoutError:
            raise ShufflerError(f"the router fell {_PATIENCE:.0f} s behind") from None
        return waits

    async def _ask(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        review, request = next(self._requests)
        writer.write(request)
        try:
            head = await reader.readuntil(b"\r\n\r\n")
            if not (found := _HEAD.match(head)):
                raise ShufflerError(f"the router answered {head!r}")
            self.answered.append((review, await reader.readexactly(int(found[1]))))
        except (OSError, EOFError) as error:
            raise ShufflerError(f"the router hung up: {error}") from error


@asynccontextmanager
async def open_load(url: URL, ca_file: Path, reviews: Sequence[Review]) -> AsyncIterator[Load]:
    tls = ssl.create_default_context(cafile=ca_file)
    async with AsyncExitStack() as stack:
        connections = []
        for _ in range(CONNECTIONS):
            reader, writer = await asyncio.open_connection(url.host, url.port, ssl=tls)
            stack.callback(writer.transport.abort)
            connections.append((reader, writer))
        yield Load(url, connections, reviews)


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
