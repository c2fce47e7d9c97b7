"""What goes over the wire, and what happens when the wire fails."""

import asyncio
import random
import re
import socket
from importlib import metadata
from itertools import pairwise
from types import SimpleNamespace

import pytest
from aiohttp import web
from msgspec.structs import replace

from shuffler.kube.connection import lines as lines_module
from shuffler.kube.errors import UnreachableError
from shuffler.kube.http import connect
from shuffler.kube.transport import Request
from shuffler.sandbox.waiting import until
from tests.kube.connection.kubeconfigs import GET, send_once

HANG = Request("GET", "/hang", timeout=60)


def answering(**response):
    async def handler(request):
        if request.path == HANG.path:
            await asyncio.Future()
        return web.Response(**response)

    return handler


def streaming(chunks, *, pause=0, then="end"):
    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(pause)
        if then == "hang":
            await asyncio.Future()
        if then == "close":
            request.transport.close()
        return response

    return handler


async def read_lines(path, request=GET):
    async with connect(path) as connection, connection.stream(request) as response:
        return [line async for line in response.lines]


async def test_a_request_arrives_as_written_under_the_servers_path_prefix(serve, kubeconfig):
    async def echo(request):
        return web.Response(status=201, body=await request.read())

    server = await serve(echo)
    path = kubeconfig(server.cluster | {"server": server.cluster["server"] + "/k8s/c%2F1/"})
    params = {"labelSelector": "a in (b,c),d!=é", "continue": "x+y/z==&#%41"}
    request = Request(
        "PATCH", "/nodes/a%2Fb%3F", 60, params, b"{}", "application/merge-patch+json", "a/b;v=1"
    )

    response = await send_once(path, request)

    [seen] = server.requests
    assert (response.status, response.body) == (201, b"{}")
    assert (seen.method, seen.rel_url.raw_path) == ("PATCH", "/k8s/c%2F1/nodes/a%2Fb%3F")
    assert dict(seen.query) == params
    assert (seen.headers["Content-Type"], seen.headers["Accept"]) == (request.content_type, request.accept)
    assert seen.headers["User-Agent"] == f"node-shuffler/{metadata.version('node-shuffler')}"


async def test_a_redirect_is_not_followed(serve, kubeconfig):
    server = await serve(answering(status=307, headers={"Location": "/elsewhere"}))
    assert (await send_once(kubeconfig(server.cluster))).status == 307
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"), [("3", 3), ("0", 0), ("-1", None), ("nan", None), ("²", None)]
)
async def test_a_refusal_carries_its_body_and_retry_after(serve, kubeconfig, header, seconds):
    server = await serve(answering(status=429, body=b"slow down", headers={"Retry-After": header}))
    async with connect(kubeconfig(server.cluster)) as connection, connection.stream(GET) as streamed:
        assert streamed == await connection.send(GET)
    assert (streamed.status, streamed.body, streamed.retry_after) == (429, b"slow down", seconds)


async def test_an_absent_server_fails_requests_but_not_connect(kubeconfig):
    heard = []
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{reserved.getsockname()[1]}"
        path = kubeconfig({"server": f"https://me:hunter2@{host}"})
        async with connect(path, on_response=lambda *labels: heard.append(labels)) as connection:
            with pytest.raises(UnreachableError) as raised:
                await connection.send(GET)
    assert connection.server == f"https://{host}"
    assert str(raised.value) == f"cannot reach https://{host}: connection refused"
    assert heard == [("<error>", "GET", host)]


async def test_hung_requests_do_not_keep_another_waiting(serve, kubeconfig):
    server = await serve(answering())
    async with connect(kubeconfig(server.cluster)) as connection:
        hung = [asyncio.create_task(connection.send(HANG)) for _ in range(110)]  # aiohttp's limit is 100.
        await until(lambda: len(server.requests) == len(hung))
        assert (await connection.send(GET)).status == 200
        for task in hung:
            task.cancel()
        await asyncio.wait(hung)


async def test_requests_share_a_connection(serve, kubeconfig):
    server = await serve()
    async with connect(kubeconfig(server.cluster)) as connection:
        for most_bytes in (None, 1000, None):
            await connection.send(replace(GET, most_bytes=most_bytes))
    assert len({request.protocol for request in server.requests}) == 1


async def _own_timeout(connection):
    await connection.send(replace(GET, timeout=0.1))


async def _callers_timeout(connection):
    await asyncio.wait_for(connection.send(GET), 0.1)


async def _stream_timeout(connection):
    async with connection.stream(replace(GET, timeout=0.1)):
        pass


@pytest.mark.parametrize("time_out", [_own_timeout, _callers_timeout, _stream_timeout])
async def test_silently_dropped_connections_cost_one_timeout(serve, relay, kubeconfig, time_out):
    server = await serve()
    balancer = await relay(server.port)
    async with connect(
        kubeconfig(server.cluster | {"server": f"https://127.0.0.1:{balancer.port}"})
    ) as connection:
        await asyncio.gather(*(connection.send(GET) for _ in range(8)))
        balancer.drop_silently()
        with pytest.raises((UnreachableError, TimeoutError)):
            await time_out(connection)
        responses = await asyncio.gather(*(connection.send(GET) for _ in range(8)))
    assert [response.status for response in responses] == [200] * 8


async def test_a_timeout_spares_an_open_stream_whose_connection_closes_after_it(serve, kubeconfig):
    timed_out = asyncio.Event()

    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await timed_out.wait()
        await response.write(b"still here\n")
        return response

    server = await serve(handler)
    async with connect(kubeconfig(server.cluster)) as connection:
        async with connection.stream(GET) as response:
            with pytest.raises(UnreachableError, match=r"no answer in 0\.1s"):
                await _own_timeout(connection)
            timed_out.set()
            assert [line async for line in response.lines] == [b"still here"]
        await until(lambda: server.requests[0].transport is None)


@pytest.mark.parametrize(("seed", "linger"), [(0, 0), (1, 0), (2, 0), (3, 0.005)])
async def test_lines_are_whole_however_they_are_chunked(serve, kubeconfig, seed, linger):
    rng = random.Random(seed)
    lines = [rng.randbytes(size).hex().encode() for size in rng.choices([1, 50, 40_000], k=20)]
    lines.insert(rng.randrange(20), b"x" * 3_000_000)
    data = b"".join(line + rng.choice([b"\n", b"\n\n"]) for line in lines)
    ends = [match.start() for match in re.finditer(b"[\r\n]", data)]
    cuts = sorted({0, len(data), *rng.sample(ends, 10), *rng.sample(range(len(data)), 40)})
    server = await serve(streaming([data[start:end] for start, end in pairwise(cuts)]))
    assert await read_lines(kubeconfig(server.cluster), replace(GET, linger=lambda: linger)) == lines


async def test_lines_that_arrive_while_a_stream_lingers_stay_in_the_socket(serve, kubeconfig, monkeypatch):
    written, reads = asyncio.Event(), []

    async def handler(request):
        response = await streaming([b"tick\n"] * 50, pause=0.001)(request)
        written.set()
        return response

    def counted(protocol, size, received=asyncio.sslproto.SSLProtocol.buffer_updated):
        if lingering and not protocol._server_side:
            reads.append(size)
        received(protocol, size)

    async def until_written(_):
        nonlocal lingering
        lingering = True
        await written.wait()
        lingering = False

    lingering = False
    monkeypatch.setattr(asyncio.sslproto.SSLProtocol, "buffer_updated", counted)
    monkeypatch.setattr(lines_module, "asyncio", SimpleNamespace(sleep=until_written))
    server = await serve(handler)
    assert await read_lines(kubeconfig(server.cluster), replace(GET, linger=lambda: 1)) == [b"tick"] * 50
    assert len(reads) == 1


async def test_a_stream_that_has_fallen_behind_catches_up_before_it_lingers_again(
    serve, kubeconfig, monkeypatch
):
    monkeypatch.setattr(asyncio.sslproto.SSLProtocol, "max_size", 32 * 1024)  # As `process.prepare` sets it.
    lingered, backlog = [], [b"x" * 999] * 8000
    server = await serve(streaming([b"first\n", b"\n".join(backlog) + b"\n"], pause=0.01))
    request = replace(GET, linger=lambda: lingered.append(1) or 0.02)
    assert await read_lines(kubeconfig(server.cluster), request) == [b"first", *backlog]
    assert len(lingered) < 25  # It takes 250 reads.


async def test_a_stream_that_is_cancelled_while_it_lingers_closes_its_connection(serve, kubeconfig):
    lingers = asyncio.Event()
    server = await serve(streaming([b"tick\n"] * 3, pause=0.01, then="hang"))
    request = replace(GET, linger=lambda: lingers.set() or 60)
    reading = asyncio.create_task(read_lines(kubeconfig(server.cluster), request))
    await lingers.wait()
    reading.cancel()
    await until(lambda: reading.done() and server.requests[0].transport is None)


async def test_a_stream_outlives_its_timeout_while_it_speaks(serve, kubeconfig):
    server = await serve(streaming([b"tick\n"] * 30, pause=0.05))
    assert len(await read_lines(kubeconfig(server.cluster), replace(GET, timeout=1.2))) == 30


@pytest.mark.parametrize(
    ("handler", "timeout", "cause"),
    [
        (streaming([b"a\nb"]), 60, "ended in the middle of a line"),
        (streaming([b"a\nb"], then="close"), 60, "connection ended"),
        (streaming([b"a\n"], then="close"), 60, "connection ended"),
        (streaming([b"a\n"], then="hang"), 0.2, r"no answer in 0\.2s"),
        (streaming([b"x" * 600] * 2, then="hang"), 60, "a line of over 1000 bytes"),
    ],
)
@pytest.mark.parametrize("linger", [None, lambda: 0.02], ids=["prompt", "lingering"])
async def test_a_broken_stream_is_unreachable(
    serve, kubeconfig, monkeypatch, handler, timeout, cause, linger
):
    monkeypatch.setattr(lines_module, "LONGEST_LINE", 1000)
    server = await serve(handler)
    with pytest.raises(UnreachableError, match=cause):
        await read_lines(kubeconfig(server.cluster), replace(GET, timeout=timeout, linger=linger))


async def test_a_cut_body_is_unreachable(serve, kubeconfig):
    server = await serve(streaming([b'{"items": ['], then="close"))
    with pytest.raises(UnreachableError, match="connection ended"):
        await send_once(kubeconfig(server.cluster))


async def test_a_readers_own_error_passes_through_a_stream(serve, kubeconfig):
    server = await serve(streaming([], then="hang"))
    async with connect(kubeconfig(server.cluster)) as connection:
        with pytest.raises(TimeoutError, match="mine"):
            async with connection.stream(GET):
                raise TimeoutError("mine")
