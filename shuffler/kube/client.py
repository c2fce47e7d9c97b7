"""The API's verbs, on typed objects.

Reads retry by themselves when the server is busy. Writes do not: by the time of a second try the
decision behind a write may no longer hold, and only its caller can tell.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from random import Random
from typing import Any, Generic, TypeVar

import msgspec

from shuffler.api.objects import is_older
from shuffler.errors import ShufflerError
from shuffler.kube.answers import WatchEvent, events, read, refusal, status_of
from shuffler.kube.discovery import confirms_absence, release_tag
from shuffler.kube.errors import ExpiredError, KubeError, NotFoundError, StatusError, TooLargeError
from shuffler.kube.pages import Page, read_page
from shuffler.kube.resources import Resource, T
from shuffler.kube.transport import JSON, Linger, Request, Response, Transport
from shuffler.runtime.environment import PRODUCTION

PAGE_SIZE = 500
PAGE_BYTES = 16 * 2**20  # A longer page is given up, and asked for again with fewer objects.
REQUEST_TIMEOUT = 30.0
LONGEST_RETRY_AFTER = 30.0

_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_MERGE_PATCH = "application/merge-patch+json"  # Custom resources refuse a strategic merge patch.
_STRATEGIC_PATCH = "application/strategic-merge-patch+json"

_Result = TypeVar("_Result")


class Listing(msgspec.Struct, Generic[T], frozen=True):
    items: list[T]
    version: str


def busy_delay(error: BaseException | None, random: Random = PRODUCTION.random) -> float | None:
    """How long a busy server wants us to stay away, with jitter and a cap. None for any other failure."""
    if not isinstance(error, StatusError):
        return None
    if error.status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return None
    return min(error.retry_after or 0.5, LONGEST_RETRY_AFTER) * random.uniform(1, 1.25)


async def retry_when_busy(
    attempt: Callable[[], Awaitable[_Result]], random: Random = PRODUCTION.random
) -> _Result:
    for _ in range(3):
        try:
            return await attempt()
        except StatusError as error:
            if (delay := busy_delay(error, random)) is None:
                raise
        await asyncio.sleep(delay)
    return await attempt()


class Client:
    def __init__(
        self, transport: Transport, timeout: float = REQUEST_TIMEOUT, *, random: Random = PRODUCTION.random
    ) -> None:
        self._random = random
        self._transport = transport
        self._timeout = timeout
        self._absent = set[tuple[str, str]]()  # Kinds that discovery lacked, and no list has shown since.
        self.namespace = transport.namespace

    async def get(self, resource: Resource[T], name: str) -> T | None:
        request = Request("GET", resource.path(name), self._timeout, accept=_accept(resource))
        with suppress(NotFoundError):
            return await retry_when_busy(partial(self._object, "get", resource, name, request), self._random)
        return None

    async def list(self, resource: Resource[T], field_selector: str = "") -> Listing[T]:
        """A whole, consistent list. It starts again if its `continue` token expires."""
        for _ in range(2):
            with suppress(ExpiredError):
                return await self._all_pages(resource, field_selector)
        return await self._all_pages(resource, field_selector)

    async def _all_pages(self, resource: Resource[T], field_selector: str) -> Listing[T]:
        params, limit = _selecting(field_selector), PAGE_SIZE
        items: list[T] = []
        while True:
            most_bytes = PAGE_BYTES if limit > 1 else None  # The server bounds one object.
            ask = partial(self._page, resource, {"limit": str(limit), **params}, most_bytes)
            try:
                page = await retry_when_busy(ask, self._random)
            except TooLargeError:
                limit = max(1, limit // 8)
                continue
            objects, metadata = read_page(resource, page)
            items += objects
            if not metadata.next_page:
                return Listing(items, metadata.resource_version)
            params["continue"] = metadata.next_page
            if len(page) < PAGE_BYTES // 3:
                limit = min(2 * limit, PAGE_SIZE)
            del page  # Or two would be held at once.

    async def list_cached(self, resource: Resource[T], field_selector: str) -> Listing[T]:
        """From the server's watch cache, which has an index of pods by node.

        The cache does not page, so what is too long for one page comes from a consistent list.
        """
        params = {"resourceVersion": "0", **_selecting(field_selector)}
        with suppress(TooLargeError):
            objects, metadata = read_page(resource, await self._page(resource, params, PAGE_BYTES))
            return Listing(objects, metadata.resource_version)
        return await self.list(resource, field_selector)

    async def version(self, resource: Resource[T], field_selector: str = "") -> str:
        """No write so far has a later one. It is etcd's, so no object of this kind need have it."""
        params = {"limit": "1", **_selecting(field_selector)}
        page = await retry_when_busy(partial(self._page, resource, params), self._random)
        return read(page, Page[msgspec.Raw]).metadata.resource_version

    async def minor_version(self) -> int | None:
        """Of Kubernetes, as 34 for 1.34. None if the server does not say, or cannot be reached."""
        try:
            return int((await release_tag(self._transport, self._timeout)).split(".")[1])
        except KubeError:
            return None

    async def has_reached(self, resource: Resource[T], version: str, field_selector: str = "") -> bool:
        """False if `version` lies in the server's future, as it does after etcd is restored.

        This is a consistent read. `resourceVersionMatch=NotOlderThan` would ask the watch cache, which for a
        kind that seldom changes can stay behind the version of our own list, and then times out.
        """
        return not is_older(await self.version(resource, field_selector), than=version)

    @asynccontextmanager
    async def watch(
        self,
        resource: Resource[T],
        version: str,
        silence: float,
        field_selector: str = "",
        *,
        linger: Linger | None = None,
    ) -> AsyncIterator[AsyncIterator[WatchEvent[T]]]:
        """The changes after `version`. A healthy server ends them before `silence` seconds have passed."""
        params = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(max(1, int(silence * self._random.uniform(0.5, 0.75)))),
            **_selecting(field_selector),
        }
        request = Request("GET", resource.path(), silence, params, accept=_accept(resource), linger=linger)
        async with self._transport.stream(request) as response:
            if response.lines is None:
                raise await self._error("watch", resource, "", response)
            async with aclosing(events(resource, response.lines)) as changes:
                yield changes

    async def create(self, resource: Resource[T], body: Mapping[str, Any], subresource: str = "") -> T:
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        path = resource.path(body["metadata"]["name"], subresource) if subresource else resource.path()
        request = Request(
            "POST", path, self._timeout, body=msgspec.json.encode(typed), accept=_accept(resource)
        )
        return await self._object("create", resource, body["metadata"].get("name", ""), request)

    async def patch(
        self,
        resource: Resource[T],
        name: str,
        patch: Mapping[str, Any],
        subresource: str = "",
        *,
        dry_run: bool = False,
        strategic: bool = False,
    ) -> T:
        """A JSON merge patch. One that holds `metadata.resourceVersion` applies to that version only.

        It replaces a list. A `strategic` one merges the lists of a built-in kind by their keys.
        """
        request = Request(
            "PATCH",
            resource.path(name, subresource),
            self._timeout,
            {"dryRun": "All"} if dry_run else {},
            body=msgspec.json.encode(patch),
            content_type=_STRATEGIC_PATCH if strategic else _MERGE_PATCH,
            accept=_accept(resource),
        )
        return await self._object("patch", resource, name, request)

    async def delete(self, resource: Resource[T], name: str) -> None:
        """Succeeds if the object is gone already."""
        with suppress(NotFoundError):
            await self._send("delete", resource, name, Request("DELETE", resource.path(name), self._timeout))

    async def _page(
        self, resource: Resource[T], params: dict[str, str], most_bytes: int | None = None
    ) -> bytes:
        accept = _METADATA_LIST if resource.metadata_only else JSON
        request = Request("GET", resource.path(), self._timeout, params, accept=accept, most_bytes=most_bytes)
        body = await self._send("list", resource, "", request)
        self._absent.discard((resource.api_version, resource.plural))
        return body

    async def _object(self, verb: str, resource: Resource[T], name: str, request: Request) -> T:
        return resource.convert(read(await self._send(verb, resource, name, request), resource.body))

    async def _send(self, verb: str, resource: Resource[T], name: str, request: Request) -> bytes:
        response = await self._transport.send(request)
        if response.status >= 300:
            raise await self._error(verb, resource, name, response)
        return response.body

    async def _error(self, verb: str, resource: Resource[T], name: str, response: Response) -> KubeError:
        """Callers forget what is not found, so only the API server itself may say that."""
        error = refusal(f"{verb} {resource.describe(name)}", response)
        if not isinstance(error, NotFoundError) or status_of(response).details.name:
            return error
        kind = resource.api_version, resource.plural
        if kind in self._absent or await confirms_absence(self._transport, resource, self._timeout):
            self._absent.add(kind)
            return error
        return StatusError(f"{error}; the API server does not confirm that, so suspect a proxy", error.status)


async def list_all(client: Client, resource: Resource[T]) -> list[T]:
    """For commands: an optional kind that is not installed has no objects."""
    try:
        return (await client.list(resource)).items
    except NotFoundError as error:
        if resource.optional:
            return []
        raise ShufflerError(resource.if_absent or str(error)) from None


def field_is(field: str, value: str) -> str:
    """One term of a field selector."""
    escaped = value.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return f"{field}={escaped}"


def named(name: str) -> str:
    return field_is("metadata.name", name)


def _selecting(field_selector: str) -> dict[str, str]:
    return {"fieldSelector": field_selector} if field_selector else {}


def _accept(resource: Resource[T]) -> str:
    return _METADATA if resource.metadata_only else JSON
