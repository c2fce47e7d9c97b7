"""The seam between the client and the network, so that everything above it can run without a socket."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

JSON = "application/json"

# Asked whenever a stream has been read up to date: for how long may the next lines be left to gather?
Linger = Callable[[], float]


class Request(Struct, frozen=True):
    method: str
    path: str  # Already percent-encoded, and without the server URL's own prefix.
    timeout: float  # For `send`, the whole exchange. For `stream`, the longest silence.
    params: Mapping[str, str] = {}
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    linger: Linger | None = None
    most_bytes: int | None = None  # `send` raises `TooLargeError` rather than read a longer answer.


class Response(Struct, frozen=True):
    status: int
    body: bytes = b""
    retry_after: float | None = None
    lines: AsyncIterator[bytes] | None = None  # Set in place of `body` on a stream that answered 200.


class Transport(Protocol):
    """Carries requests to one API server. It neither retries nor judges a status.

    Both methods, and a stream's lines, raise `UnreachableError` when no whole answer arrives.
    """

    @property
    def namespace(self) -> str:
        """The pod's, else the context's."""

    async def send(self, request: Request) -> Response: ...

    def stream(self, request: Request) -> AbstractAsyncContextManager[Response]: ...
