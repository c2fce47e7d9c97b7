"""The memory of the router's server under floods, while an API server's ordinary load goes on.

    python -m benchmarks.router.flood [FLOOD ...]

Each flood gets a server of its own on the loopback address. Its handler reads a review and allows it.
"""

import asyncio
import json
import multiprocessing
import resource
import ssl
import sys
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection

import trustme
from aiohttp import web

from benchmarks.measuring.usage import peak_mib
from shuffler.admission.reviews import allow, read_review
from shuffler.admission.webhook import MOST_BYTES
from shuffler.runtime import process
from shuffler.runtime.server import serving
from shuffler.units import Address

_HOST = "127.0.0.1"
_MOST_CONNECTIONS = 512
_ORDINARY_CONNECTIONS, _ORDINARY_PAUSE = 200, 0.1  # Up to 2,000 reviews a second.
_SECONDS = 5


def _post(padding: int = 0, uid: str = "7") -> bytes:
    request = {"uid": uid, "object": {"padding": "x" * padding}}
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    return f"POST / HTTP/1.1\r\nHost: router\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


_GET = b"GET / HTTP/1.1\r\nHost: router\r\n"
# For each: how many connections, whether they shake hands, and what each sends. None reads.
_FLOODS = {
    "none": (0, True, b""),
    "idle": (300, True, _post(200_000)),
    "connections": (3000, False, b""),
    "handshakes": (3000, False, b"\x16\x03\x01\x00\x04\x01\x02\x00\x00"),  # A ClientHello of 128 KiB begins.
    "headers": (600, True, _GET + b"".join(b"H%d: %s\r\n" % (n, b"x" * 8000) for n in range(60))),
    "bodies": (600, True, _post(2**20)[:-1]),
    "large reviews": (40, True, _post(MOST_BYTES - 1000)),
    "unread answers": (100, True, _post(uid="7" * 6_000_000)),
    "pipelining": (600, True, (_GET + b"a:b\r\n" * 60 + b"\r\n") * 200),
}


def _serve(certificate: bytes, pipe: Connection) -> None:
    async def answer(request: web.Request) -> web.Response:
        return web.Response(body=allow(read_review(await request.read())))

    async def run() -> None:
        stop, tls = asyncio.Event(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        process.prepare(on_stop=stop.set)
        with trustme.Blob(certificate).tempfile() as path:
            tls.load_cert_chain(path)
        app = web.Application(client_max_size=MOST_BYTES)
        app.add_routes([web.post("/", answer)])
        async with serving(app, Address(_HOST, 0), "", lambda: tls, _MOST_CONNECTIONS) as address:
            pipe.send(address.port)
            await stop.wait()

    asyncio.run(run())


async def _load(port: int, tls: ssl.SSLContext, flood: str) -> Counter[str]:
    outcomes, review = Counter[str](), _post(5000)
    writers: list[asyncio.StreamWriter] = []
    count, encrypted, sent = _FLOODS[flood]

    async def ordinary() -> None:
        try:
            reader, writer = await asyncio.open_connection(_HOST, port, ssl=tls)
            writers.append(writer)
            while True:
                writer.write(review)
                await reader.readuntil(b'"allowed":true}}')
                outcomes["answered"] += 1
                await asyncio.sleep(_ORDINARY_PAUSE)
        except (OSError, EOFError):
            outcomes["cut off"] += 1

    async def flood_once() -> None:
        with suppress(OSError):
            _, writer = await asyncio.open_connection(_HOST, port, ssl=tls if encrypted else None)
            writers.append(writer)
            writer.write(sent)

    tasks = [asyncio.create_task(ordinary()) for _ in range(_ORDINARY_CONNECTIONS)]
    await asyncio.sleep(2)
    async with asyncio.TaskGroup() as flooding:
        for _ in range(count):
            flooding.create_task(flood_once())
            if flood == "idle":  # One after another, so that the peak is what they hold afterwards.
                await asyncio.sleep(0.02)
    await asyncio.sleep(_SECONDS)
    for task in tasks:
        task.cancel()
    for writer in writers:
        writer.transport.abort()
    return outcomes


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    certificate = authority.issue_cert(_HOST).private_key_and_cert_chain_pem.bytes()
    for flood in sys.argv[1:] or _FLOODS:
        ours, theirs = multiprocessing.Pipe()
        server = multiprocessing.get_context("spawn").Process(target=_serve, args=(certificate, theirs))
        server.start()
        assert server.pid
        try:
            port, before = ours.recv(), peak_mib(server.pid)
            outcomes = asyncio.run(_load(port, tls, flood))
            growth = peak_mib(server.pid) - before
            print(f"{flood}: {growth:.0f} MiB more at the peak; ordinary load: {dict(outcomes)}", flush=True)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
