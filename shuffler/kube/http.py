"""The `Transport` that talks to a real API server, over aiohttp."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, closing
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from aiohttp import ClientResponse, ClientSession, ClientTimeout
from yarl import URL

from shuffler.errors import InputError
from shuffler.kube.connection.config import ConnectionConfig
from shuffler.kube.connection.credentials import Credentials, Identity
from shuffler.kube.connection.kubeconfig import load_config
from shuffler.kube.connection.lines import lines_of
from shuffler.kube.connection.network_errors import NETWORK_ERRORS, describe
from shuffler.kube.connection.sessions import Sessions
from shuffler.kube.errors import TooLargeError, UnreachableError
from shuffler.kube.transport import Request, Response
from shuffler.version import VERSION

if TYPE_CHECKING:
    from kubernetes.client import Configuration

_NO_TIMEOUT = ClientTimeout()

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
            async with asyncio.timeout(request.timeout):
                answer = await self._open(session, request, _NO_TIMEOUT)
                body = await (_read(answer, request.most_bytes) if request.most_bytes else answer.read())
                return Response(answer.status, body, _retry_after(answer))
        except NETWORK_ERRORS as error:
            raise self._lost(request, error) from None
        except asyncio.CancelledError:
            self._sessions.distrust()  # The caller's own deadline may have come before ours.
            raise
        finally:
            await self._sessions.give_back(session)

    @asynccontextmanager
    async def stream(self, request: Request) -> AsyncIterator[Response]:
        session, lost = self._sessions.borrow(), partial(self._lost, request)
        try:
            try:
                async with asyncio.timeout(request.timeout):
                    answer = await self._open(session, request, ClientTimeout(sock_read=request.timeout))
                    body = b"" if answer.status == 200 else await answer.read()
            except NETWORK_ERRORS as error:
                raise lost(error) from None
            async with answer, aclosing(lines_of(answer, request.linger, lost)) as lines:
                yield Response(
                    answer.status, body, _retry_after(answer), lines if answer.status == 200 else None
                )
        finally:
            await self._sessions.give_back(session)

    async def aclose(self) -> None:
        await self._credentials.close()
        await self._sessions.close()

    async def _open(self, session: ClientSession, request: Request, timeout: ClientTimeout) -> ClientResponse:
        identity = self._credentials.current() or await self._credentials.renewed(None)
        answer = await self._ask(session, request, timeout, identity)
        if answer.status != 401:
            return answer
        await answer.read()  # Frees the connection, and keeps the body for the caller.
        renewed = await self._credentials.renewed(identity)
        return answer if renewed is identity else await self._ask(session, request, timeout, renewed)

    async def _ask(
        self, session: ClientSession, request: Request, timeout: ClientTimeout, identity: Identity
    ) -> ClientResponse:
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
                timeout=timeout,
                proxy=self._settings.proxy,
                proxy_headers=self._settings.proxy_headers,
                ssl=identity.tls,
                server_hostname=self._settings.tls_server_name,
            )
            code = str(answer.status)
            return answer
        finally:
            self._on_response(code, request.method, self._host)

    def _lost(self, request: Request, cause: Exception | str) -> UnreachableError:
        self._sessions.distrust()
        if isinstance(cause, TimeoutError):
            provider = self._settings.provider
            waiting = f" from {provider.name}" if provider and self._credentials.renewing else ""
            cause = f"no answer{waiting} in {request.timeout:g}s"
        elif isinstance(cause, Exception):
            cause = describe(cause, "certificate-authority and tls-server-name")
        proxy = self._settings.proxy
        through = f" through proxy {proxy.origin()}" if proxy else ""
        return UnreachableError(f"cannot reach {self.server}{through}: {cause}")


async def _read(answer: ClientResponse, most_bytes: int) -> bytes:
    with closing(answer), BytesIO() as body:  # Its value is taken without a copy.
        async for chunk in answer.content.iter_any():
            if body.tell() + len(chunk) > most_bytes:
                raise TooLargeError(f"the answer has over {most_bytes:,} bytes")
            body.write(chunk)
        return body.getvalue()


def _retry_after(answer: ClientResponse) -> float | None:
    """Whole seconds, the only form that the API server sends and client-go reads."""
    value = answer.headers.get("Retry-After", "")
    return float(value) if value.isascii() and value.isdigit() else None
