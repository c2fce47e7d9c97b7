"""The `Transport` that talks to a real API server, over aiohttp."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, closing
from io import BytesIO
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from shuffler.errors import InputError
from shuffler.kube.connection.batching import BACKLOG, leave_unread
from shuffler.kube.connection.config import ConnectionConfig
from shuffler.kube.connection.credentials import Credentials, Identity
from shuffler.kube.connection.kubeconfig import load_config
from shuffler.kube.connection.network_errors import NETWORK_ERRORS, describe
from shuffler.kube.connection.sessions import Sessions
from shuffler.kube.errors import TooLargeError, UnreachableError
from shuffler.kube.transport import Request, Response
from shuffler.runtime.timing import Watchdog
from shuffler.version import VERSION

if TYPE_CHECKING:
    from kubernetes.client import Configuration

LONGEST_LINE = 64 << 20  # etcd holds objects of 1.5 MiB by default.

OnResponse = Callable[[str, str, str], None]


@asynccontextmanager
async def connect(
    kubeconfig: str | None = None,
    context: str | None = None,
    *,
    configuration: "Configuration | None" = None,
    on_response: OnResponse | None = None,
) -> AsyncIterator["Connection"]:
    """Finds the cluster as the `shuffler` command does, unless given the official client's `configuration`.

    Raises `InputError` for unusable settings. The server is not contacted until the first request.
    `on_response(code, method, host)` hears of every request sent; the code is "<error>" if nothing answered.
    """
    if configuration is None:
        settings = load_config(kubeconfig, context)
    elif kubeconfig or context:
        raise InputError("pass either a configuration, or a kubeconfig and context, but not both")
    else:
        # `kubernetes` is large, and only a program that has imported it already comes this way.
        from shuffler.kube.connection.client_configuration import from_configuration

        settings = from_configuration(configuration)
    async with aclosing(Connection(settings, on_response)) as connection:
        yield connection


class Connection:
    """Sends a request a second time only after a 401, and only if the credentials have changed."""

    def __init__(self, settings: ConnectionConfig, on_response: OnResponse | None = None) -> None:
        self.server = str(settings.server).rstrip("/")
        self.namespace = settings.namespace
        self._settings = settings
        self._host = settings.server.raw_authority
        self._headers = (("User-Agent", f"node-shuffler/{VERSION}"), *settings.impersonation)
        self._on_response = on_response or (lambda code, method, host: None)
        self._credentials = Credentials(settings)
        self._sessions = Sessions()

    async def send(self, request: Request) -> Response:
        session = self._sessions.borrow()
        try:
            async with asyncio.timeout(request.timeout), await self._open(session, request) as answer:
                return Response(answer.status, await _read(answer, request.most_bytes), _retry_after(answer))
        except NETWORK_ERRORS as error:
            raise self._lost(error, request) from None
        except asyncio.CancelledError:
            self._sessions.distrust()  # The caller's own deadline may have come before ours.
            raise
        finally:
            await self._sessions.give_back(session)

    @asynccontextmanager
    async def stream(self, request: Request) -> AsyncIterator[Response]:
        """Lines come without their line ending, and blank ones are left out."""
        session = self._sessions.borrow()
        try:
            try:
                async with asyncio.timeout(request.timeout):
                    answer = await self._open(session, request)
                    body = b"" if answer.status == 200 else await answer.read()
            except NETWORK_ERRORS as error:
                raise self._lost(error, request) from None
            async with answer, aclosing(self._lines(answer, request)) as lines:
                yield Response(
                    answer.status, body, _retry_after(answer), lines if answer.status == 200 else None
                )
        finally:
            await self._sessions.give_back(session)

    async def aclose(self) -> None:
        await self._credentials.close()
        await self._sessions.close()

    async def _open(self, session: aiohttp.ClientSession, request: Request) -> aiohttp.ClientResponse:
        identity = self._credentials.current() or await self._credentials.renewed(None)
        answer = await self._ask(session, request, identity)
        if answer.status != 401:
            return answer
        await answer.read()  # Frees the connection, and keeps the body for the caller.
        renewed = await self._credentials.renewed(identity)
        return answer if renewed is identity else await self._ask(session, request, renewed)

    async def _ask(
        self, session: aiohttp.ClientSession, request: Request, identity: Identity
    ) -> aiohttp.ClientResponse:
        url = self.server + request.path
        if request.params:
            url += "?" + urlencode(request.params)
        headers = [*self._headers, ("Accept", request.accept)]
        if identity.authorization:
            headers.append(("Authorization", identity.authorization))
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        code = "<error>"
        try:
            answer = await session.request(
                request.method,
                URL(url, encoded=True),
                headers=headers,
                data=request.body,
                allow_redirects=False,
                proxy=self._settings.proxy,
                proxy_headers=self._settings.proxy_headers,
                ssl=identity.tls,
                server_hostname=self._settings.tls_server_name,
            )
            code = str(answer.status)
            return answer
        finally:
            self._on_response(code, request.method, self._host)

    async def _lines(self, answer: aiohttp.ClientResponse, request: Request) -> AsyncGenerator[bytes, None]:
        content, unfinished = answer.content, bytearray()
        with closing(Watchdog(request.timeout, lambda: content.set_exception(TimeoutError()))) as silence:
            while True:
                silence.start()
                try:
                    chunk = await content.readany()
                except NETWORK_ERRORS as error:
                    raise self._lost(error, request) from None
                silence.stop()
                if not chunk:
                    break
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    line = (b"".join((unfinished, end)) if unfinished else end).removesuffix(b"\r")
                    unfinished.clear()
                    if line:
                        yield line
                unfinished += rest
                if len(unfinished) > LONGEST_LINE:
                    raise self._unreachable(f"it sent a line of over {LONGEST_LINE} bytes")
                if request.linger and len(chunk) < BACKLOG and (seconds := request.linger()):
                    await leave_unread(answer, seconds)
        if unfinished:
            raise self._unreachable("the stream ended in the middle of a line")

    def _lost(self, error: Exception, request: Request) -> UnreachableError:
        self._sessions.distrust()
        if not isinstance(error, TimeoutError):
            return self._unreachable(describe(error, "certificate-authority and tls-server-name"))
        provider = self._settings.provider
        waiting = f" from {provider.name}" if provider and self._credentials.renewing else ""
        return self._unreachable(f"no answer{waiting} in {request.timeout:g}s")

    def _unreachable(self, cause: str) -> UnreachableError:
        proxy = self._settings.proxy
        through = f" through proxy {proxy.origin()}" if proxy else ""
        return UnreachableError(f"cannot reach {self.server}{through}: {cause}")


async def _read(answer: aiohttp.ClientResponse, most_bytes: int | None) -> bytes:
    if most_bytes is None:
        return await answer.read()
    with BytesIO() as body:  # Its value is taken without a copy.
        async for chunk in answer.content.iter_any():
            if body.tell() + len(chunk) > most_bytes:
                raise TooLargeError(f"the answer has over {most_bytes:,} bytes")
            body.write(chunk)
        return body.getvalue()


def _retry_after(answer: aiohttp.ClientResponse) -> float | None:
    """Whole seconds, the only form that the API server sends and client-go reads."""
    value = answer.headers.get("Retry-After", "")
    return float(value) if value.isascii() and value.isdigit() else None
