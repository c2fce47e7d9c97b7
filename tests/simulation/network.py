"""The `Transport` between one replica and the in-memory API, and all that can go wrong on the way."""

import asyncio
from collections import deque
from contextlib import asynccontextmanager
from contextvars import Context
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import json

from shuffler.kube.errors import UnreachableError
from shuffler.kube.transport import Response
from shuffler.runtime.timing import now

LONGEST_DELAY = 4.0


@dataclass
class Faults:
    """Those without a comment are the chance for each request, or for each event of a watch."""

    slow: float = 0
    lost_request: float = 0
    lost_reply: float = 0
    busy: float = 0
    late_event: float = 0
    repeated_event: float = 0
    reset_watch: float = 0
    silent_watch: float = 0
    only: str = ""  # The chances apply to paths that contain this.
    busy_statuses: tuple = (429, 500, 503)  # A busy server answers with one of these.
    write_time: float = 0  # Seconds that each write of a Node takes to arrive.
    watch_lifetime: dict = field(default_factory=dict)  # By collection, the seconds until a watch is reset.


class Author(NamedTuple):
    """What was true of a request when it left, which may be long before it lands."""

    link: "Link"
    sent: float


_NO_FAULTS = Faults()


class Link:
    namespace = "default"

    def __init__(self, api, rng, name="replica"):
        self.name = name
        self.faults = _NO_FAULTS
        self.seen = {}  # When each version of an object first reached the replica.
        self.sent = []  # When each request left, watches too, and its path.
        self.troubled_until = 0.0  # When the last fault so far will have run its course.
        self._api, self._rng = api, rng
        self._connected = True
        self._streams = {}
        self._outside = Context()  # What is on its way goes on when the sender is frozen or dead.

    def connect(self, connected):
        self._connected = connected
        if not connected:
            for stream in self._streams:
                stream.put(UnreachableError("connection reset"))

    async def send(self, request):
        loop, faults = asyncio.get_running_loop(), self.faults_for(request)
        reply, author = loop.create_future(), Author(self, loop.time())
        self.sent.append((author.sent, request.path))

        def finish(response, shown=()):
            if not reply.done():
                self.show(shown)
                reply.set_result(response)

        def lose():
            delay = self.trouble(request.timeout if self.happens(0.1) else 0.01)
            loop.call_at(author.sent + delay, finish, None)

        def arrive():
            if self.happens(faults.busy):
                finish(Response(self._rng.choice(faults.busy_statuses), b"busy", retry_after=1))
                self.trouble(2)
                return
            response, shown = self._api.answer(request, author)
            if "/schedulers/" in request.path or request.params.get("limit") == "1":
                shown = ()  # These only confirm a silence, or a version. Specs come by list and watch.
            if self.happens(faults.lost_reply):
                lose()
            else:
                loop.call_later(self.delay(faults.slow), finish, response, shown)

        if not self._connected:
            loop.call_later(0.001, finish, None)
        elif self.happens(faults.lost_request):
            lose()
        else:
            extra = faults.write_time if request.method == "PATCH" and "/nodes/" in request.path else 0
            loop.call_later(self.delay(faults.slow) + extra, arrive, context=self._outside)
        if (response := await reply) is None:
            raise UnreachableError("no answer")
        return response

    @asynccontextmanager
    async def stream(self, request):
        faults, loop = self.faults_for(request), asyncio.get_running_loop()
        self.sent.append((loop.time(), request.path))
        await asyncio.sleep(self.delay(faults.slow))
        if not self._connected or self.happens(faults.lost_request):
            raise UnreachableError("no answer")
        stream = _Stream(self, request)
        if isinstance(watch := self._api.watch(request, stream.deliver), Response):
            yield watch
            return
        timers = [
            loop.call_later(int(request.params["timeoutSeconds"]), watch.time_out, context=self._outside)
        ]
        if lifetime := faults.watch_lifetime.get(request.path):
            timers.append(loop.call_later(lifetime, stream.put, UnreachableError("connection reset")))
        self._streams[stream] = None
        try:
            yield Response(200, lines=stream)
        finally:
            del self._streams[stream]
            watch.end()
            for timer in timers:
                timer.cancel()

    def faults_for(self, request):
        return self.faults if self.faults.only in request.path else _NO_FAULTS

    def happens(self, chance):
        return chance and self._rng.random() < chance

    def delay(self, chance_of_slow):
        if self.happens(chance_of_slow):
            return self.trouble(self._rng.random() * LONGEST_DELAY)
        return 0.001 + self._rng.random() * 0.01

    def trouble(self, seconds):
        self.troubled_until = max(self.troubled_until, now() + seconds)
        return seconds

    def show(self, objects):
        for body in objects:
            if "metadata" in body and "uid" in body["metadata"]:
                self.seen.setdefault(body["metadata"]["resourceVersion"], now())


class _Stream:
    """Events may come late or twice, but never overtake each other."""

    def __init__(self, link, request):
        self._link, self._request = link, request
        self._items = deque()  # Each with the time that it arrives: an event, an error, or None for the end.
        self._waiter = None

    def deliver(self, event):
        link = self._link
        faults = link.faults_for(self._request)
        if link.happens(faults.reset_watch):
            self.put(UnreachableError("connection reset"))
        elif link.happens(faults.silent_watch):
            self.put(UnreachableError("timed out"), link.trouble(self._request.timeout))
        else:
            self.put(event, link.delay(faults.late_event))
            if link.happens(faults.repeated_event):
                self.put(event)

    def put(self, item, delay=0):
        self._items.append((now() + delay, item))
        if self._waiter and not self._waiter.done():
            asyncio.get_running_loop().call_later(delay, _wake, self._waiter)
            self._waiter = None

    async def __anext__(self):
        if not self._items:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        due, item = self._items.popleft()
        if due > now():
            await asyncio.sleep(due - now())
        if item is None:
            raise StopAsyncIteration
        if isinstance(item, Exception):
            raise item
        self._link.show([item["object"]])
        return json.encode(item)

    def __aiter__(self):
        return self


def _wake(waiter):
    if not waiter.done():
        waiter.set_result(None)
