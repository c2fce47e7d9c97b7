"""Stands in for a Service: a loopback port whose new connections go to the ready replicas in turn."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from shuffler.sandbox.process import free_port


class Service:
    def __init__(self) -> None:
        self.port = free_port()
        self.endpoints = deque[int]()  # Ports. As with kube-proxy, a connection outlasts its entry.
        self._open: set[asyncio.StreamWriter] = set()

    def cut(self) -> None:
        """Ends every connection."""
        for writer in self._open:
            writer.transport.abort()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        with closing(await asyncio.start_server(self._connect, "127.0.0.1", self.port)):
            try:
                yield
            finally:
                self.cut()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open.add(writer)
        self.endpoints.rotate()
        with closing(writer), suppress(OSError, IndexError):
            answers, requests = await asyncio.open_connection("127.0.0.1", self.endpoints[0])
            await asyncio.gather(copy(reader, requests), copy(answers, writer))
        self._open.remove(writer)


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """One direction of a connection."""
    with closing(sink), suppress(OSError):
        while data := await source.read(2**16):
            sink.write(data)
            await sink.drain()
