"""Keeps the ledger: by watches, and by reads where a watch may be behind."""

import asyncio
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.binder.placements import Placement
from shuffler.admission.binder.verdict import Verdict
from shuffler.admission.values import NO_TERMS, Bind, Node, Pod
from shuffler.admission.wire.binding import NAMESPACES, binder_pods
from shuffler.admission.wire.nodes import BINDER_NODES
from shuffler.admission.wire.volumes import ATTACH_LIMITS, VOLUME_SUMMARIES
from shuffler.api.objects import is_older
from shuffler.kube.claims import VOLUME_CLAIMS
from shuffler.kube.client import Client, field_is
from shuffler.kube.errors import KubeError
from shuffler.kube.pods import UNFINISHED
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import Resource, T
from shuffler.runtime.environment import Environment
from shuffler.runtime.supervision import for_each, run_all
from shuffler.runtime.timing import WallClock, now
from shuffler.units import format_time

_LONGEST_REQUEST = 34.0  # The API server gives up on a write after this.
_MOST_READS = 16  # At once, for reviews.
_LINGER = 0.05
_SHORT_WATCH = 2.0  # The server is asked to end it after a second.
_RETRY = 0.5
_STALL = 2.0  # Less than a standby waits for the leader, and more than `_settle` sleeps.
_VERSION_POLL = 300.0
_LATELY = timedelta(seconds=30)  # It also allows for clocks that differ.

_Listener = Callable[[T | None, T | None], None]


@dataclass(slots=True)
class Case:
    """A bind, and what has been learnt about it."""

    bind: Bind
    fetched: Pod | None = None  # If the watch lacked it.
    node: Node | None = None
    problem: str | None = None  # Why the ledger may lack a rival.
    refusal: Verdict | None = None


class Cache:
    """It tells the ledger what is stored. The judge tells it of each verdict."""

    def __init__(
        self,
        client: Client,
        watch_timeout: float,
        clock: WallClock,
        environment: Environment,
        on_synced: Callable[[], None],
    ) -> None:
        self._client, self._on_synced = client, on_synced
        self.ledger = ledger = Ledger()
        self.synced = False  # Every kind has been listed once.
        self._minor: int | None = None  # The cluster's version, as the server last gave it.
        self._whole_pods = binder_pods(lambda: self._minor, whole=True)
        self._reads = asyncio.Semaphore(_MOST_READS)
        # The pod watch is current once it has reached this version, which is asked for after each doubt.
        self._target: str | None = None
        self._doubts = 0
        self._ran_at, self._stalls = -math.inf, 0
        self._lately = ""  # A little before the last list of pods began.
        self._new_term = asyncio.Event()
        self._taken_over = asyncio.Event()  # The ledger has what earlier leaders bound, on every node.
        self._taken_over.set()
        self._reflectors: list[Reflector[Any]] = []
        # Each is told the old and the new version.
        self.on_node: list[_Listener[Node]] = [ledger.update_node]
        self.on_pod: list[_Listener[Pod]] = [lambda old, new: ledger.update_pod(old, new, now())]

        def watch(
            resource: Resource[T],
            objects: dict[str, T],
            listeners: Sequence[_Listener[T]] = (),
            listing: Callable[[], None] = lambda: None,
            **options: Any,
        ) -> Reflector[T]:
            def tell(old: T | None, new: T | None) -> None:
                for listener in listeners:
                    listener(old, new)

            handlers = Handlers[T](
                partial(tell, None), lambda old: tell(old, None), self._check, listing, update=tell
            )
            reflector = Reflector(
                client, resource, handlers, watch_timeout, environment=environment, **options
            )
            reflector.objects = objects
            self._reflectors.append(reflector)
            return reflector

        def begin_list() -> None:
            self._lately = format_time(clock() - _LATELY)

        def lately() -> str:
            """A list shows pods that we never saw unbound, and that a scheduler may not have seen yet."""
            return "" if self._pods.version else self._lately

        self._nodes_listed = asyncio.Event()
        self._nodes = watch(BINDER_NODES, ledger.nodes, self.on_node, linger=lambda: _LINGER)
        pods = binder_pods(lambda: self._minor, lately=lately)
        self._pods = watch(pods, {}, self.on_pod, begin_list, field_selector=UNFINISHED)
        watch(VOLUME_CLAIMS, ledger.claims, [lambda old, new: ledger.update_claim(old, new, now())])
        watch(VOLUME_SUMMARIES, ledger.volumes, [lambda old, new: ledger.update_volume(old, new, now())])
        watch(ATTACH_LIMITS, ledger.attach_limits)
        watch(NAMESPACES, ledger.namespaces)

    @property
    def problem(self) -> str | None:
        """Why it has yet to be filled. After that, a watch that fails only costs reads."""
        return None if self.synced else next(filter(None, (each.problem for each in self._reflectors)), None)

    @property
    def minor(self) -> int | None:
        return self._minor

    @property
    def pods(self) -> Iterable[Pod]:
        return self._pods.objects.values()

    async def run(self) -> None:
        self._minor = await self._client.minor_version()
        watches = (each.run for each in self._reflectors if each is not self._pods)
        await run_all(*watches, self._watch_pods, self._take_over, self._settle, self._follow_upgrades)

    def watch_afresh(self) -> None:
        for reflector in self._reflectors:
            reflector.reconnect()

    def begin_term(self) -> None:
        self._taken_over.clear()
        self._new_term.set()

    def doubt(self) -> None:
        """Pods may have been bound without us, and the watch may not have shown them yet."""
        self._target, self._doubts = None, self._doubts + 1

    def notice_stalls(self) -> int:
        """How often this process has stood still, while binds passed without it."""
        before, self._ran_at = self._ran_at, now()
        if self._ran_at > before + _STALL:
            self._stalls += 1
            self.doubt()
        return self._stalls

    async def prepare(self, case: Case, deadline: float) -> None:
        """Read what the watches lack of the bind. Usually they have it all, and this does not wait."""
        bind, nodes = case.bind, self.ledger.nodes
        case.node = nodes.get(bind.node)
        if case.node and self._has_pod(bind) and self._is_current() and self._taken_over.is_set():
            return
        async with asyncio.timeout_at(deadline):
            if not self._has_pod(bind):
                async with self._reads:
                    case.fetched = await self._client.get(self._whole_pods.within(bind.namespace), bind.name)
            case.node = nodes.get(bind.node) or await self.fetch_node(bind.node)
            if case.node:
                await self._catch_up(case.node)
            if (pod := self.pod(case)) and (pod.claims or pod.terms is not NO_TERMS):
                await self._taken_over.wait()  # For a second after a term begins.

    def pod(self, case: Case) -> Pod | None:
        """The latest that we know of the bind's pod. Wait for nothing between this and its reservation."""
        ahead = case.fetched and is_older(self._pods.version, than=case.fetched.version)
        pod = case.fetched if ahead else self._pods.objects.get(case.bind.pod)
        return pod if pod and case.bind.uid in ("", pod.uid) else None

    async def fetch_node(self, name: str) -> Node | None:
        async with self._reads:
            return await self._client.get(BINDER_NODES, name)

    async def notice_departures(self, node: Node) -> None:
        """A scheduler may see a pod leave before we do, but not before the server's watch cache does."""
        await self._list(node, consistent=False)

    async def _catch_up(self, node: Node) -> None:
        """Learn of every pod that was bound to the node before the last doubt.

        A version that the server gives is etcd's, and the watch passes it only when a pod next changes.
        Until then we cannot tell a quiet watch from one that is behind, so we list the node's pods.
        """
        if self._target is None:
            doubts = self._doubts
            async with self._reads:
                target = self._target or await self._client.version(self._whole_pods)
            if doubts == self._doubts:
                self._target = self._target or target
        if not self._is_current():
            await self._list(node, consistent=True)

    def _has_pod(self, bind: Bind) -> bool:
        """Without a UID, ours may be an earlier pod of that name. If it is gated, it is out of date."""
        pod = self._pods.objects.get(bind.pod)
        return bool(pod and pod.uid == bind.uid and pod.needs)

    def _is_current(self) -> bool:
        return self._target is not None and not is_older(self._pods.version, than=self._target)

    async def _list(self, node: Node, *, consistent: bool) -> None:
        read = self._client.list if consistent else self._client.list_cached
        async with self._reads:
            listing = await read(self._whole_pods, f"{field_is('spec.nodeName', node.name)},{UNFINISHED}")
        self.ledger.compare(node, listing.items, listing.version, self._pods.version, now())

    async def _watch_pods(self) -> None:
        await self._nodes_listed.wait()  # A placement needs its node's labels.
        await self._pods.run()

    async def _follow_upgrades(self) -> None:
        """A pod is counted by the new version when it next changes, which one being resized soon does."""
        while True:
            await asyncio.sleep(_VERSION_POLL)
            self._minor = await self._client.minor_version() or self._minor

    def _check(self) -> None:
        self.doubt()
        if self._nodes.version:
            self._nodes_listed.set()
        if not self.synced and all(each.problem is None for each in self._reflectors):
            self.synced = True
            self._on_synced()

    async def _take_over(self) -> None:
        """`_catch_up` reads one node, but a rival for a claim or a zone may be on any."""
        while True:
            await self._new_term.wait()
            self._new_term.clear()
            while not await self._read_ahead():  # noqa: ASYNC110
                await asyncio.sleep(_RETRY)
            if not self._new_term.is_set():
                self._taken_over.set()

    async def _read_ahead(self) -> bool:
        """Our pod watch may have stalled. A second one, from the same version, shows what it has missed."""
        ledger, since = self.ledger, self._pods.version
        if not since:
            return False
        with suppress(KubeError):
            async with self._client.watch(self._whole_pods, since, _SHORT_WATCH, UNFINISHED) as events:
                async for event in events:
                    pod = event.object
                    if event.type == "DELETED":
                        ledger.forget(pod.uid)
                    elif node := ledger.nodes.get(pod.node):
                        ledger.foresee(pod, node, self._pods.version, now())
            return True
        return False

    async def _settle(self) -> None:
        """An admitted bind can still fail, and nobody tells us."""
        while True:
            await asyncio.sleep(1)
            self.notice_stalls()
            self.ledger.forget_old(now())
            ended = [each for each in self.ledger.reservations if now() > each.admitted_at + _LONGEST_REQUEST]
            await for_each(ended, self._look_for, at_once=min(len(ended), 4))

    async def _look_for(self, reservation: Placement) -> None:
        if reservation not in self.ledger.reservations:
            return
        pod, node = reservation.pod, reservation.node
        with suppress(KubeError):
            stored = await self._client.get(
                self._whole_pods.within(pod.namespace), pod.name.partition("/")[2]
            )
            if not (stored and (stored.uid, stored.node) == (pod.uid, node.name)):
                self.ledger.release(reservation)
            elif reservation in self.ledger.reservations:  # The watch is behind. Look again later.
                self.ledger.reserve(pod, node, reservation.caller, now())
