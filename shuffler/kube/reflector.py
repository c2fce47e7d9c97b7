"""List, then watch: turns one kind of object into a stream of adds, updates and deletes, for ever."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, Generic

from shuffler.api.objects import is_older
from shuffler.kube.answers import WatchEvent
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.errors import ExpiredError, KubeError, NotFoundError, StatusError, UnreachableError
from shuffler.kube.resources import Resource, T
from shuffler.kube.transport import Linger
from shuffler.runtime.environment import PRODUCTION, Environment
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import Tasks
from shuffler.runtime.timing import now

log = Log(__name__)

ABSENT_KIND_POLL = 5.0
_HEALTHY_WATCH = 5.0  # One that has lasted this long ends a run of failures.
_SHORTEST_WATCH = 0.5
_IF_UNREACHABLE = "check that the API server is up, and that --kubeconfig and --context name the right one"


@dataclass(frozen=True)
class Handlers(Generic[T]):
    add: Callable[[T], None]
    delete: Callable[[T], None] = lambda _: None
    health: Callable[[], None] = lambda: None  # `Reflector.problem` has changed.
    listing: Callable[[], None] = lambda: None  # A list begins. It will show every write answered so far.
    update: Callable[[T, T], None] | None = None  # None: `add` is told the new version.
    listed: Callable[[], None] = lambda: None  # A list has arrived, and its objects are told next.


class Reflector(Generic[T]):
    """Follows one resource. An object recreated under its name is reported as a delete and an add.

    A `timely` one is for heartbeats, where a change is taken to have happened just now. After hearing nothing
    for `watch_timeout`, because it was cut off or frozen, it lists again and replays no old changes.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource[T],
        handlers: Handlers[T],
        watch_timeout: float,
        *,
        field_selector: str = "",
        timely: bool = False,
        linger: Linger | None = None,
        environment: Environment = PRODUCTION,
    ) -> None:
        self._environment = environment
        self._client = client
        self._resource = resource
        self._handlers = handlers
        self._watch_timeout = watch_timeout
        self._selector = field_selector
        self._timely = timely
        self._linger = linger  # A busy watch costs far less if its events are read in batches.
        self._version: str | None = None  # None: the next step is a list.
        self._listing = f"listing {resource.describe()}"
        self._watching = False
        self._heard_at = 0.0
        self._tasks = Tasks()
        self.objects: dict[str, T] = {}
        self.problem: str | None = self._listing  # Why `objects` may be out of date.
        self.forbidden = False  # The last failure was for want of a right.
        self.tried = False  # The first attempt to list and watch has ended, well or badly.

    @property
    def installed(self) -> bool:
        return self._version is not None

    @property
    def version(self) -> str:
        """`objects` shows every change up to this one. Empty while that is not known."""
        return self._version or ""

    @property
    def in_touch(self) -> bool:
        """No request is failing. It may be listing again, which is routine when a version has expired."""
        return self.tried and self.problem in (None, self._listing)

    def switch(self, resource: Resource[T]) -> None:
        """List again, to read the same objects with more or fewer fields."""
        if resource != self._resource:
            self._resource = resource
            self._report(self._listing)
            self._tasks.set(None, self._follow_for_ever)

    def reconnect(self) -> None:
        """Give up a watch that may have fallen silent, and go on from where it was."""
        if self._watching:
            self._tasks.set(None, lambda: self._follow_for_ever(self._version))

    async def run(self) -> None:
        self._tasks.set(None, self._follow_for_ever)
        await self._tasks.run()

    async def _follow_for_ever(self, version: str | None = None) -> None:
        self._version = version
        failures, stalls, environment = 0, 0, self._environment
        while True:
            started = now()
            try:
                await self._follow()
                failures, stalls, delay = 0, 0, started + _SHORTEST_WATCH - now()
            except NotFoundError as error:
                self._version = None
                self._report(None if self._resource.optional else self._resource.if_absent or str(error))
                await self._replace([])
                failures, delay = 0, ABSENT_KIND_POLL
            except KubeError as error:
                failures = 1 if now() - started > _HEALTHY_WATCH else failures + 1
                busy = busy_delay(error, environment.random)
                delay = busy or environment.backoff(Failure.REQUEST, failures)
                stalls += self._watching and now() - self._heard_at > 0.9 * self._watch_timeout
                # Watches that keep going silent would leave the cache ever older, and seemingly current.
                if isinstance(error, ExpiredError) or stalls > 1:
                    self._version, stalls = None, 0
                    self._report(self._listing)
                elif failures > 1 or not self._watching:  # A broken watch that resumes has lost nothing.
                    advice = f"; {_IF_UNREACHABLE}" if isinstance(error, UnreachableError) else ""
                    self.forbidden = isinstance(error, StatusError) and error.status == HTTPStatus.FORBIDDEN
                    self._report(f"{error}{advice}")
            await asyncio.sleep(max(delay, 0))

    async def _follow(self) -> None:
        self._watching = False
        # A watch from a version in the server's future answers 200 and stays silent, so ask first.
        if self._version and not await self._client.has_reached(
            self._resource, self._version, self._selector
        ):
            log.warning(
                "The API server has gone back in time; listing again", resource=self._resource.describe()
            )
            self._version = None
            self._report(self._listing)
        if not self._version or self._lapsed():
            self._handlers.listing()
            listing = await self._client.list(replace(self._resource, convert=self._convert), self._selector)
            if self.tried and not self.problem:  # The kind has just been installed, or we have lapsed.
                self._report(self._listing)
            self._handlers.listed()
            await self._replace(listing.items)
            self._version, self._heard_at = listing.version, now()
            del listing  # This frame lives as long as the watch, and must not keep old objects alive.
        async with self._client.watch(
            self._resource, self._version, self._watch_timeout, self._selector, linger=self._linger
        ) as events:
            if self._lapsed():
                return
            self._watching, self._heard_at = True, now()
            self._report(None)
            async for event in events:
                if self._lapsed():
                    return
                self._heard_at = now()
                self._apply(event)

    def _convert(self, body: Any) -> T:
        """Our own copy of what is unchanged, so that a second list does not double the memory."""
        new = self._resource.convert(body)
        old = self.objects.get(new.name)
        return old if old is not None and old == new else new

    def _lapsed(self) -> bool:
        return self._timely and now() - self._heard_at > self._watch_timeout

    def _apply(self, event: WatchEvent[T]) -> None:
        if not is_older(self._version or "", than=event.object.version):
            return
        self._version = event.object.version
        if event.type == "DELETED":
            self._remove(event.object.name)
        elif event.type != "BOOKMARK":
            self._store(event.object)

    async def _replace(self, items: list[T]) -> None:
        in_batches = self._environment.in_batches
        listed = {item.name async for item in in_batches(items)} if self.objects else set()
        gone = [name async for name in in_batches(list(self.objects)) if name not in listed]
        del listed
        async for name in in_batches(sorted(gone)):
            self._remove(name)
        async for item in in_batches(items):
            self._store(item)

    def _store(self, new: T) -> None:
        old = self.objects.get(new.name)
        if old is not None and old.uid != new.uid:
            self._remove(old.name)
            old = None
        self.objects[new.name] = new
        if old and self._handlers.update:
            self._handlers.update(old, new)
        else:
            self._handlers.add(new)

    def _remove(self, name: str) -> None:
        if (old := self.objects.pop(name, None)) is not None:
            self._handlers.delete(old)

    def _report(self, problem: str | None) -> None:
        previous, self.problem, self.tried = self.problem, problem, True
        if problem == previous:
            return
        if problem not in (None, self._listing):
            log.warning("Cannot watch; retrying", resource=self._resource.describe(), problem=problem)
        elif problem is None and previous != self._listing:
            log.info("Watching again", resource=self._resource.describe())
        self._handlers.health()
