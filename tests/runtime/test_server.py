"""A connection that asks for nothing is closed."""

import asyncio

import pytest
from prometheus_client import CollectorRegistry

from shuffler.runtime import server
from shuffler.units import Address

HEADERS = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


@pytest.mark.parametrize(
    ("sent", "answers"), [(b"", 0), (HEADERS, 0), (HEADERS + b"\r\n", 1), (HEADERS + b"\r\n" + HEADERS, 1)]
)
async def test_a_connection_is_closed_when_headers_do_not_come(monkeypatch, sent, answers):
    monkeypatch.setattr(server, "_HEADER_TIMEOUT", 0.5)
    app = server.metrics_app(CollectorRegistry(), lambda: None)
    async with server.serving(app, Address("127.0.0.1", 0), "--flag") as address, asyncio.timeout(60):
        reader, writer = await asyncio.open_connection(address.host, address.port)
        writer.write(sent)
        assert (await reader.read()).count(b"200 OK") == answers
        writer.close()
