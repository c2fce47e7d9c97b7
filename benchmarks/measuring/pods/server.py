"""Stands in for the API server's list and watch of all pods, and passes all else on to it.

A real API server on a small machine takes too long to fill with 150,000 pods, and cannot change 1,000 of them
a second. This speaks the same JSON over TLS, with a chunk for each event. Requests to /stand-in/ steer it
if it is a process of its own.
"""

import asyncio
import contextlib
import random
import ssl
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import aiohttp
import msgspec
from aiohttp import web

from benchmarks.measuring.pods import population
from benchmarks.measuring.pods.population import Replica
from benchmarks.measuring.pods.samples import Samples, Stage

_UNBOUND = (Stage.QUEUED, Stage.MARKED)
_SELECTORS: dict[str, Callable[[Replica], bool]] = {
    "": lambda _: True,
    "status.phase!=Succeeded,status.phase!=Failed": lambda _: True,
    "spec.nodeName=": lambda pod: pod.stage in _UNBOUND,
}
_EXPIRED = b'{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old resource version"}}\n'
_PASSED_ON = ("Accept", "Authorization", "Content-Type", "User-Agent")
_REPLACEMENT = (
    ("MODIFIED", Stage.TERMINATING),
    ("DELETED", Stage.TERMINATING),
    ("ADDED", Stage.QUEUED),
    ("MODIFIED", Stage.BOUND),
    ("MODIFIED", Stage.STARTING),
    ("MODIFIED", Stage.READY),
)
_REPLACED_TOGETHER = 50


class Config(msgspec.Struct):
    port: int
    upstream: str
    certificate: str  # The API server's, which is also its own authority.
    key: str
    nodes: int
    pods: int
    samples: Samples


class Counts(msgspec.Struct):
    requests: int = 0  # For pods, of any kind.
    reads: int = 0  # Of one pod, or of one node's.
    watches: int = 0
    sent_events: int = 0
    unsent_events: int = 0
    listed_pods: int = 0
    listed_bytes: int = 0


@dataclass(frozen=True, slots=True)
class _Event:
    before: Replica | None
    after: Replica | None

    def shown(self, selects: Callable[[Replica], bool]) -> tuple[str, Replica] | None:
        """As by the real server, a pod that leaves a selection is shown deleted, and as it was before."""
        was_selected = self.before and selects(self.before)
        if self.after and selects(self.after):
            return "MODIFIED" if was_selected else "ADDED", self.after
        return ("DELETED", self.before) if self.before and was_selected else None


class Pods:
    """A list in pages is consistent only if no pod changes during it, and the benchmark sees to that."""

    def __init__(self, config: Config) -> None:
        self._samples = config.samples
        self.running = population.running(config.nodes, config.pods)  # Those that were there at first.
        self._stored = dict.fromkeys(self.running)
        self._listed: list[Replica] = []  # The same, unless it is empty.
        self._added: dict[str, Replica] = {}  # By name.
        self._waiting: list[Replica] = []
        self._random = random.Random(0)
        self._oldest = 1  # The version that `_events` follow.
        self._events: list[_Event] = []
        self._changed = asyncio.Event()
        self.counts = Counts()

    @property
    def _version(self) -> int:
        return self._oldest + len(self._events)

    async def serve(self, request: web.Request) -> web.StreamResponse:
        selector = request.query.get("fieldSelector", "")
        if selector.startswith("spec.nodeName=node-"):
            self.counts.reads += 1
            node = int(selector.partition(",")[0].rpartition("-")[2])
            return self._page(request, lambda pod: pod.node == node and pod.stage not in _UNBOUND)
        if not (selects := _SELECTORS.get(selector)):
            raise web.HTTPBadRequest(text=f"the stand-in for pods does not know the selector {selector}")
        return (
            await self._watch(request, selects) if "watch" in request.query else self._page(request, selects)
        )

    async def serve_one(self, request: web.Request) -> web.Response:
        """Only a pod that came by an event can be missing from a watch."""
        self.counts.reads += 1
        if not (pod := self._added.get(request.match_info["name"])):
            raise web.HTTPBadRequest(text="the stand-in for pods has added no such pod")
        return web.Response(text=pod.json(self._samples), content_type="application/json")

    def _page(self, request: web.Request, selects: Callable[[Replica], bool]) -> web.Response:
        pods = self._listed = self._listed or list(self._stored)
        start, limit = int(request.query.get("continue", 0)), int(request.query.get("limit", len(pods)))
        found = list(islice((index for index in range(start, len(pods)) if selects(pods[index])), limit + 1))
        following = found.pop() if len(found) > limit else ""
        metadata = f'{{"resourceVersion":"{self._version}","continue":"{following}"}}'
        items = ",".join(pods[index].json(self._samples) for index in found)
        body = f'{{"kind":"PodList","apiVersion":"v1","metadata":{metadata},"items":[{items}]}}'.encode()
        self.counts.listed_pods += len(found)
        self.counts.listed_bytes += len(items)
        return web.Response(body=body, content_type="application/json")

    async def _watch(self, request: web.Request, selects: Callable[[Replica], bool]) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        version = int(request.query["resourceVersion"])
        self.counts.watches += version >= self._oldest
        with contextlib.suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                while version >= self._oldest:
                    if version == self._version:
                        await self._changed.wait()
                        continue
                    if shown := self._events[version - self._oldest].shown(selects):
                        change, pod = shown
                        await response.write(
                            f'{{"type":"{change}","object":{pod.json(self._samples)}}}\n'.encode()
                        )
                        self.counts.sent_events += 1
                    version += 1
                    self.counts.unsent_events = self._version - version
                await response.write(_EXPIRED)
        return response

    async def churn(self, request: web.Request) -> web.Response:
        """Replaces pods at `rate` events a second, and answers after about `seconds`."""
        rate, seconds = int(request.query["rate"]), int(request.query["seconds"])
        started, sent = time.monotonic(), 0
        while sent < rate * seconds:
            for change, pod, stage in self._replacements():
                await asyncio.sleep(started + sent / rate - time.monotonic())
                self.emit(change, pod, stage)
                sent += 1
        return web.Response(text=str(sent))

    async def set_waiting(self, request: web.Request) -> web.Response:
        for pod in self._waiting:
            self.emit("DELETED", pod)
        self._waiting = population.hopeless(int(request.query["count"]))
        for pod in self._waiting:
            self.emit("ADDED", pod)
        return web.Response()

    async def expire(self, _: web.Request) -> web.Response:
        """Ends every watch with 410 Gone, having replaced one pod in a hundred unseen."""
        self._oldest, self._events = self._version + 1, []
        for pod in self.running[::100]:
            pod.generation += 1
            pod.version = self._oldest
        self._wake()
        return web.Response()

    def _replacements(self) -> Iterator[tuple[str, Replica, Stage]]:
        pods = self._random.sample(self.running, min(_REPLACED_TOGETHER, len(self.running)))
        for change, stage in _REPLACEMENT:
            for pod in pods:
                pod.generation += change == "ADDED"
                yield change, pod, stage

    def emit(self, change: str, pod: Replica, stage: Stage | None = None) -> None:
        pod.version = self._version + 1
        before = None if change == "ADDED" else replace(pod)
        pod.stage = stage or pod.stage
        self._events.append(_Event(before, None if change == "DELETED" else replace(pod)))
        if change == "ADDED":
            self._stored[pod], self._added[pod.name], self._listed = None, pod, []
        elif change == "DELETED":
            del self._stored[pod]
            self._added.pop(pod.name, None)
            self._listed = []
        self.counts.unsent_events += 1
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


@contextlib.asynccontextmanager
async def serving(config: Config, pods: Pods, routes: Iterable[web.RouteDef] = ()) -> AsyncIterator[None]:
    """`routes` stand in for more of the API."""
    connector = aiohttp.TCPConnector(limit=0, ssl=ssl.create_default_context(cafile=config.certificate))
    upstream = aiohttp.ClientSession(config.upstream, connector=connector, timeout=aiohttp.ClientTimeout())

    async def counts(_: web.Request) -> web.Response:
        return web.Response(body=msgspec.json.encode(pods.counts))

    async def answer(request: web.Request) -> web.StreamResponse:
        pods.counts.requests += "pods" in request.path.split("/")
        if request.path == "/api/v1/pods":
            return await pods.serve(request)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        body = await request.read() or None
        async with upstream.request(request.method, request.rel_url, headers=headers, data=body) as reply:
            response = web.StreamResponse(status=reply.status, headers={"Content-Type": reply.content_type})
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
            return response

    app = web.Application()
    app.router.add_get("/stand-in/counts", counts)
    app.router.add_post("/stand-in/churn", pods.churn)
    app.router.add_post("/stand-in/waiting", pods.set_waiting)
    app.router.add_post("/stand-in/expire", pods.expire)
    app.router.add_get("/api/v1/namespaces/{namespace}/pods/{name}", pods.serve_one)
    app.add_routes(routes)
    app.router.add_route("*", "/{path:.*}", answer)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(config.certificate, config.key)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", config.port, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()
        await upstream.close()


async def _serve(config: Config) -> None:
    async with serving(config, Pods(config)):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Config)))
