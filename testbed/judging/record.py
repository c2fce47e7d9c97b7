"""What became of every pod, from a watch that shows the changes in the order in which etcd stored them."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import aiohttp
import msgspec

from shuffler.api import keys
from shuffler.errors import ShufflerError
from testbed.api import send
from testbed.judging.objects import Claim, Metadata, Node, Pod, Stored
from testbed.tasks import background

NEVER = math.inf
_RETRY = 0.1

T = TypeVar("T", bound=Stored)


class Listed(msgspec.Struct, Generic[T]):
    metadata: Metadata
    items: list[T]


class _Event(msgspec.Struct, Generic[T]):
    type: str
    object: T


@dataclass(eq=False)
class Life:
    """Times are those of `time.monotonic` when the watch showed the change. No two changes share one."""

    pod: Pod  # As last seen.
    created: float
    bound: float = NEVER
    leaving: float = NEVER  # Its deletion began.
    gone: float = NEVER  # It was removed, or it ended. Either frees its room.
    evicted: bool = False
    nominations: list[tuple[float, str]] = field(default_factory=list)
    failures: list[tuple[float, str]] = field(default_factory=list)  # In its scheduler's words.

    @property
    def node(self) -> str:
        return self.pod.spec.node_name

    @property
    def wait(self) -> float:
        return self.bound - self.created

    def steps(self) -> list[tuple[float, str]]:
        spec, cores = self.pod.spec, self.pod.requests["cpu"] / 1000
        rule = self.pod.metadata.annotations.get(keys.ROUTED_BY, "name")
        return [
            (self.created, f"for {spec.scheduler_name} by {rule}: {cores:g} cores, priority {spec.priority}"),
            *((at, f"is nominated to {node}") for at, node in self.nominations),
            *((at, f"waits: {message}") for at, message in self.failures),
            (self.bound, f"is bound to {self.node}"),
            (self.leaving, f"is {'evicted' if self.evicted else 'deleted'} from {self.node or 'the queue'}"),
            (self.gone, "is gone"),
        ]


class Record:
    def __init__(self) -> None:
        self.lives: dict[str, Life] = {}  # By UID, the oldest first.
        self.nodes: dict[str, Node] = {}  # As last seen, also if deleted since.
        self.exclusive_claims: set[tuple[str, str]] = set()  # ReadWriteOncePod, by namespace and name.
        self.bound_claims: set[tuple[str, str]] = set()
        self.listeners: list[Callable[[Life], None]] = []  # Called after each change to a pod.
        self.changed = 0.0  # When a pod last did.

    @property
    def present(self) -> list[Life]:
        return [life for life in self.lives.values() if life.leaving == NEVER]

    @property
    def bound(self) -> list[Life]:
        """All that ever were, in the order of their binds."""
        return sorted((life for life in self.lives.values() if life.node), key=lambda life: life.bound)

    @property
    def pending(self) -> list[Life]:
        return [life for life in self.present if not life.node]

    @property
    def evicted(self) -> list[Life]:
        return [life for life in self.lives.values() if life.evicted]

    def history(self) -> list[str]:
        """For a person who looks for a cause."""
        lines = [(at, life, what) for life in self.lives.values() for at, what in life.steps() if at < NEVER]
        lines.sort(key=lambda line: line[0])
        return [f"{at - lines[0][0]:7.2f}  {life.pod.name} {what}" for at, life, what in lines]

    def see_pod(self, pod: Pod, deleted: bool = False) -> None:
        now = self.changed = max(time.monotonic(), math.nextafter(self.changed, NEVER))
        life = self.lives.setdefault(pod.metadata.uid, Life(pod, now))
        if (nominated := pod.status.nominated_node_name) not in ("", life.pod.status.nominated_node_name):
            life.nominations.append((now, nominated))
        if (said := pod.condition("PodScheduled").message) not in (
            "",
            life.pod.condition("PodScheduled").message,
        ):
            life.failures.append((now, said))
        life.pod = pod
        life.evicted |= pod.condition("DisruptionTarget").status == "True"
        if pod.spec.node_name:
            life.bound = min(life.bound, now)
        if deleted or pod.status.phase in ("Succeeded", "Failed"):
            life.gone = min(life.gone, now)
        if life.gone < NEVER or pod.metadata.deletion_grace_period_seconds is not None:
            life.leaving = min(life.leaving, now)
        for listener in self.listeners:
            listener(life)

    def see_node(self, node: Node, deleted: bool = False) -> None:
        self.nodes[node.name] = node

    def see_claim(self, claim: Claim, deleted: bool = False) -> None:
        key = claim.metadata.namespace, claim.name
        if claim.status.phase == "Bound":
            self.bound_claims.add(key)
        if "ReadWriteOncePod" in claim.spec.access_modes:
            self.exclusive_claims.add(key)


@contextlib.asynccontextmanager
async def recording(session: aiohttp.ClientSession, namespace: str | None = None) -> AsyncIterator[Record]:
    """Of that namespace, or of all. What exists on entry counts as created, and bound, just then."""
    record, within = Record(), f"/api/v1/namespaces/{namespace}" if namespace else "/api/v1"
    watches = (
        _Watch(session, "/api/v1/nodes", Node, record.see_node),
        _Watch(session, f"{within}/persistentvolumeclaims", Claim, record.see_claim),
        _Watch(session, f"{within}/pods", Pod, record.see_pod),
    )
    for watch in watches:
        await watch.list()
    async with background() as start:
        for watch in watches:
            start(watch.follow())
        yield record


class _Watch(Generic[T]):
    def __init__(
        self, session: aiohttp.ClientSession, path: str, kind: type[T], see: Callable[[T, bool], None]
    ) -> None:
        self._session, self._path, self._see = session, path, see
        self._lists: msgspec.json.Decoder[Listed[T]] = msgspec.json.Decoder(Listed[kind])  # type: ignore[valid-type]
        self._events: msgspec.json.Decoder[_Event[T]] = msgspec.json.Decoder(_Event[kind])  # type: ignore[valid-type]
        self._present: dict[str, T] = {}
        self._version = ""

    async def list(self) -> None:
        listed = self._lists.decode(await send(self._session, "GET", self._path))
        before, self._present = self._present, {each.metadata.uid: each for each in listed.items}
        for uid in before.keys() - self._present.keys():
            self._see(before[uid], True)
        for each in listed.items:
            self._see(each, False)
        self._version = listed.metadata.resource_version

    async def follow(self) -> None:
        """It lists again only if the API server has lost the history, as after a restart."""
        while True:
            try:
                if not await self._watch():
                    await self.list()
            except (ShufflerError, aiohttp.ClientError, TimeoutError):
                await asyncio.sleep(_RETRY)

    async def _watch(self) -> bool:
        query = {"watch": "true", "resourceVersion": self._version}
        async with self._session.get(self._path, params=query) as response:
            response.raise_for_status()
            async for line in response.content:
                if line.startswith(b'{"type":"ERROR"'):
                    return False
                if not line.endswith(b"\n"):
                    break
                event = self._events.decode(line)
                metadata, deleted = event.object.metadata, event.type == "DELETED"
                self._version, self._present[metadata.uid] = metadata.resource_version, event.object
                if deleted:
                    del self._present[metadata.uid]
                self._see(event.object, deleted)
        return True
