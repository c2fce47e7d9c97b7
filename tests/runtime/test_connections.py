"""What clients can make a server hold, and whose connection goes when that is too much."""

import asyncio
import ssl
import tracemalloc
from contextlib import suppress

import pytest
import trustme
from aiohttp import web

from shuffler.runtime import connections
from shuffler.runtime.server import serving
from shuffler.units import Address

MOST = 8
GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n"


def post(size, path="/"):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n".encode() + b"x" * size


class Peer:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    async def ask(self, request=GET + b"\r\n"):
        self.writer.write(request)
        return await self.reader.readuntil(b"done")

    async def rest(self):
        """All until the server closes the connection."""
        with suppress(OSError):
            return await self.reader.read()
        return b""


class Server:
    def __init__(self):
        self.port, self.peers, self.trust = 0, [], ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.waiting, self.cancelled, self.go = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def connect(self, *, shake_hands=True):
        tls = self.trust if shake_hands else None
        self.peers.append(Peer(*await asyncio.open_connection("127.0.0.1", self.port, ssl=tls)))
        return self.peers[-1]

    async def handle(self, request):
        if request.path != "/unread":
            await request.read()
        if request.path == "/wait":
            self.waiting.set()
            try:
                await self.go.wait()
            except asyncio.CancelledError:
                self.cancelled.set()
                raise
        return web.Response(text="x" * int(request.query.get("size", 0)) + "done")


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr("shuffler.runtime.server._HEADER_TIMEOUT", 3600)  # So that it closes none.
    server, authority, tls = Server(), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(server.trust)
    app = web.Application(client_max_size=2**22)
    app.router.add_route("*", "/{path:.*}", server.handle)
    async with serving(app, Address("127.0.0.1", 0), "--flag", lambda: tls, MOST) as address:
        server.port = address.port
        yield server
        for peer in server.peers:
            peer.writer.transport.abort()


async def test_an_idle_connection_does_not_hold_its_last_request(server):
    peers, request = [await server.connect() for _ in range(MOST)], post(2**21)
    tracemalloc.start()
    try:
        for peer in peers:
            await peer.ask(request)
        held = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/aiohttp/*")])
    finally:
        tracemalloc.stop()

    assert sum(trace.size for trace in held.traces) < len(request)
    for peer in peers:
        assert b"200 OK" in await peer.ask()


async def test_a_flood_of_connections_closes_its_own_and_a_newcomer_still_gets_in(server):
    working = [await server.connect() for _ in range(MOST // 2)]
    for peer in working:
        await peer.ask()

    flood = [await server.connect(shake_hands=False) for _ in range(3 * MOST)]

    for peer in flood[: -MOST // 2]:
        assert await peer.rest() == b""
    for peer in [*working, await server.connect()]:
        assert b"200 OK" in await peer.ask()


async def test_among_working_connections_the_longest_idle_goes_and_not_one_that_is_waiting(server):
    waiting, first, idlest, *others = peers = [await server.connect() for _ in range(MOST)]
    for peer in (*peers, first):
        await peer.ask()
    waiting.writer.write(post(1, "/wait"))
    await server.waiting.wait()

    await (await server.connect()).ask()

    assert await idlest.rest() == b""
    server.go.set()
    assert b"200 OK" in await waiting.ask(b"")
    for peer in (first, *others):
        assert b"200 OK" in await peer.ask()


@pytest.mark.parametrize(
    "unfinished",
    [post(200_000)[:-1], GET + b"".join(b"H%d: %s\r\n" % (n, b"x" * 8000) for n in range(25))],
    ids=["body", "headers"],
)
async def test_past_the_bound_on_bytes_the_connection_with_the_most_goes(server, monkeypatch, unfinished):
    monkeypatch.setattr(connections, "MOST_BYTES", 100_000)
    small, large = await server.connect(), await server.connect()
    small.writer.write(post(1000, "/wait"))
    await server.waiting.wait()

    large.writer.write(unfinished)

    assert await large.rest() == b""
    server.go.set()
    assert b"200 OK" in await small.ask(b"")


@pytest.mark.parametrize(
    "sent",
    [GET + b"\r\n", post(1000), GET + b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"],
    ids=["empty", "sized", "chunked"],
)
async def test_answered_requests_do_not_add_up_to_the_bound(server, monkeypatch, sent):
    monkeypatch.setattr(connections, "MOST_BYTES", 2 * len(sent))
    peer = await server.connect()
    for _ in range(50):
        assert b"200 OK" in await peer.ask(sent)


@pytest.mark.parametrize(
    "sent",
    [post(0, "/?size=200000"), post(1000, "/unread"), GET + (b"H: " + b"x" * 8000 + b"\r\n") * 3 + b"\r\n"],
    ids=["long answer", "unread body", "long headers"],
)
async def test_what_an_idle_connection_would_go_on_holding_ends_it_after_the_answer(server, sent):
    peer = await server.connect()
    peer.writer.write(sent)
    answer = await peer.rest()
    assert b"Connection: close" in answer
    assert answer.endswith(b"done")


async def test_requests_cannot_be_piled_up(server):
    peer = await server.connect()
    peer.writer.write((GET + b"\r\n") * 30)
    assert await peer.rest() == b""


async def test_a_handler_ends_with_its_connection(server):
    peer = await server.connect()
    peer.writer.write(post(1, "/wait"))
    await server.waiting.wait()
    peer.writer.transport.abort()
    assert await asyncio.wait_for(server.cancelled.wait(), 60)
