"""Reads what the API server answers: an object, the lines of a watch, or a refusal."""

from collections.abc import AsyncGenerator, AsyncIterator
from functools import cache
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from shuffler.kube.decoding import decode
from shuffler.kube.errors import ConflictError, ExpiredError, NotFoundError, StatusError, UnreachableError
from shuffler.kube.resources import Resource, T
from shuffler.kube.transport import Response

_Shape = TypeVar("_Shape")
_ERRORS = {404: NotFoundError, 409: ConflictError, 410: ExpiredError}
_decoder = cache(msgspec.json.Decoder)


class WatchEvent(Struct, Generic[_Shape]):
    type: str  # ADDED, MODIFIED, DELETED, or BOOKMARK, whose object has nothing but a version.
    object: _Shape


class Status(Struct):
    class Details(Struct, rename="camel"):
        name: str = ""
        retry_after_seconds: float | None = None

    code: int = 500
    message: str = ""
    details: Details = msgspec.field(default_factory=Details)


def read(data: bytes | Raw, shape: type[_Shape]) -> _Shape:
    try:
        decoded: _Shape = decode(_decoder(shape), data)  # type: ignore[arg-type]
    except msgspec.DecodeError as error:
        raise UnreachableError(f"the answer is not one that a Kubernetes API server gives: {error}") from None
    return decoded


async def events(resource: Resource[T], lines: AsyncIterator[bytes]) -> AsyncGenerator[WatchEvent[T], None]:
    # In one pass, which halves the cost of a large object.
    decoder = _decoder(WatchEvent[resource.body])  # type: ignore[name-defined]
    async for line in lines:
        try:
            event = decode(decoder, line)
        except msgspec.DecodeError:
            event = None
        if event is None or event.type == "ERROR":
            raise _failure(resource, line)
        event.object = resource.convert(event.object)
        yield event


def _failure(resource: Resource[T], line: bytes) -> StatusError:
    event = read(line, WatchEvent[Raw])
    if event.type != "ERROR":
        read(event.object, resource.body)  # This raises, and says what is wrong with it.
    return refusal(
        f"watch {resource.describe()}", Response(read(event.object, Status).code, bytes(event.object))
    )


def status_of(response: Response) -> Status:
    try:
        return read(response.body, Status)
    except UnreachableError:  # Proxies, and the server itself for an unknown kind, answer in plain text.
        return Status(message=response.body.decode(errors="replace"))


def refusal(action: str, response: Response) -> StatusError:
    status = status_of(response)
    detail = " ".join(status.message.split())[:400]
    retry_after = response.retry_after or status.details.retry_after_seconds
    error = _ERRORS.get(response.status, StatusError)
    return error(f"cannot {action}: {response.status} {detail}".rstrip(), response.status, retry_after)
