"""Small servers on loopback, for the faults that the real API server will not show on demand."""

import asyncio
import os
import ssl
import subprocess
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import pytest
import trustme
import yaml
from aiohttp import web

from shuffler.kube.connection import kubeconfig as kubeconfig_module
from shuffler.sandbox.binaries import kubernetes_binaries
from tests.kube.connection.kubeconfigs import document, encoded


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """Hides the developer's own cluster and proxy."""
    for name in list(os.environ):
        if name.upper().startswith(("KUBECONFIG", "KUBERNETES_", "POD_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(kubeconfig_module, "SERVICE_ACCOUNT", tmp_path / "serviceaccount")


@pytest.fixture
def kubeconfig(tmp_path):
    def write(cluster, user=None, *, file="kubeconfig", **options):
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(document(cluster, user, **options)))
        return str(path)

    return write


@pytest.fixture(scope="session")
def kubectl():
    """What the real kubectl gets for `GET /api` with a kubeconfig, or None if it fails.

    Made before the environment is cleaned, which would hide the cache of downloads.
    """
    program = kubernetes_binaries().kubectl

    async def get(path):
        command = [program, f"--kubeconfig={path}", "get", "--raw=/api"]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "timeout": 60}
        result = await asyncio.to_thread(subprocess.run, command, check=False, **options)
        return None if result.returncode else result.stdout

    return get


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@dataclass
class Server:
    port: int = 0
    cluster: dict = field(default_factory=dict)  # Its entry for a kubeconfig.
    requests: list = field(default_factory=list)

    @property
    def tokens(self):
        return [request.headers.get("Authorization", "").removeprefix("Bearer ") for request in self.requests]


async def _client_name(request):
    certificate = request.transport.get_extra_info("peercert") or {}
    return web.Response(text="".join(name for _, name in certificate.get("subjectAltName", ())))


@pytest.fixture
async def serve(authority):
    """Starts an HTTPS server. By default it answers with the name in the client's certificate."""

    async def start(handler=_client_name, *, host="127.0.0.1", name=None, issuer=authority):
        server = Server()

        async def record(request):
            server.requests.append(request)
            return await handler(request)

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.verify_mode = ssl.CERT_OPTIONAL
        authority.configure_trust(tls)
        issuer.issue_cert(name or host).configure_cert(tls)
        runner = web.ServerRunner(web.Server(record, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, host, 0, ssl_context=tls, backlog=512).start()
        server.port = runner.addresses[0][1]
        server.cluster = {
            "server": f"https://{f'[{host}]' if ':' in host else host}:{server.port}",
            "certificate-authority-data": encoded(issuer.cert_pem),
        }
        return server

    async with AsyncExitStack() as stack:
        yield start


class Relay:
    """Forwards to one loopback port, as a load balancer or, with `tunnel`, as an HTTP proxy."""

    def __init__(self, target, tunnel):
        self.port = 0
        self.connects = []  # The head of each CONNECT request.
        self.refusal = None
        self._target = target
        self._tunnel = tunnel
        self._writers = []
        self._dropped = set()
        self._tasks = []

    def drop_silently(self):
        self._dropped.update(self._writers)

    async def accept(self, reader, writer):
        self._tasks.append(asyncio.current_task())
        self._writers.append(writer)
        if self._tunnel:
            self.connects.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(f"HTTP/1.1 {self.refusal or 200} -\r\n\r\n".encode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._writers.append(far_writer)
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(ConnectionError):
            while chunk := await reader.read(1 << 16):
                if writer not in self._dropped:
                    writer.write(chunk)
        writer.close()

    async def close(self):
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.gather(*self._tasks)


@pytest.fixture
async def relay():
    async def start(target, *, tunnel=False, tls=None):
        relay = Relay(target, tunnel)
        listener = await asyncio.start_server(relay.accept, "127.0.0.1", 0, ssl=tls)
        stack.push_async_callback(relay.close)
        stack.callback(listener.close)
        relay.port = listener.sockets[0].getsockname()[1]
        return relay

    async with AsyncExitStack() as stack:
        yield start
