"""Follows the nodes, decides which of them may be used, and answers the controller's handoffs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from shuffler.api import keys
from shuffler.api.handoff import Handoff, Phase
from shuffler.kube.client import Client, busy_delay, field_is
from shuffler.kube.errors import ConflictError, KubeError, NotFoundError
from shuffler.kube.pods import UNFINISHED
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.participant.heartbeat import WATCH_TIMEOUT, Heartbeat
from shuffler.participant.resources import NODES, PODS, Node, Pod
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import supervised
from shuffler.runtime.timing import NEVER, Wakeup, now

log = Log(__name__)

_CONCURRENCY = 16


@dataclass
class _Use:
    """One unbroken spell in which a node is ours or our group's, and is not leaving."""

    pods: dict[str, Pod] = field(default_factory=dict)  # By UID.
    read: bool = False
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass
class _View:
    """What was learned in one term of the heartbeat. None of it is trusted in the next."""

    term: int
    group: str | None  # Whose nodes are shared.
    tasks: asyncio.TaskGroup
    nodes: dict[str, Node] = field(default_factory=dict)  # Ours, our group's, and those offered to us.
    uses: dict[str, _Use] = field(default_factory=dict)
    tending: set[str] = field(default_factory=set)
    listed: bool = False

    def shares(self, node: Node) -> bool:
        return self.group is not None and node.labels.get(keys.GROUP) == self.group


class Ownership:
    def __init__(self, client: Client, name: str, accept: Callable[[Node], bool], *, restarted: bool) -> None:
        self._client = client
        self._name = name
        self._accept = accept
        self._restarted_at = now() if restarted else -NEVER
        self._wakeup = Wakeup()
        self.heartbeat = Heartbeat(client, name, self._wakeup.set)
        self._requests = asyncio.Semaphore(_CONCURRENCY)
        self._view: _View | None = None
        self._in_flight: dict[str, dict[str, Pod]] = {}  # Binds, by node and UID. They outlive views.

    @property
    def problem(self) -> str | None:
        view = self._current()
        return self.heartbeat.problem or (None if view and view.listed else "its nodes are being listed")

    def usable(self) -> dict[str, Node]:
        view = self._current()
        if not view or not view.listed:
            return {}
        nodes = (view.nodes[name] for name, use in view.uses.items() if use.read)
        return {node.name: node for node in sorted(nodes, key=lambda node: node.owner != self._name)}

    def owns(self, name: str) -> bool | None:
        """True also while the node is Releasing, or is shared with us. None while there is a `problem`."""
        if self.problem or not self._view:
            return None
        node = self._view.nodes.get(name)
        return node is not None and (node.owner == self._name or self._view.shares(node))

    def pods(self, node: str) -> list[Pod]:
        use = self._use(node)
        return list(((use.pods if use else {}) | self._in_flight.get(node, {})).values())

    def binding(self) -> set[str]:
        return {uid for pods in self._in_flight.values() for uid in pods}

    def begin_bind(self, pod: Pod, node: str) -> str | None:
        """Returns why not. Otherwise the node is not released before `settle`."""
        if problem := self.problem:
            return problem
        if not ((use := self._use(node)) and use.read):
            return f"the node is not one that {self._name} may use now"
        if pod.uid in self.binding():
            return "another bind of it is in flight"
        self._in_flight.setdefault(node, {})[pod.uid] = pod
        return None

    def settle(self, pod: Pod, node: str, *, bound: bool) -> None:
        if bound and (use := self._use(node)):
            use.pods[pod.uid] = pod
        del self._in_flight[node][pod.uid]
        if not self._in_flight[node]:
            del self._in_flight[node]
            if view := self._current():
                self._tend_soon(view, node)

    async def read_pods(self, node: str) -> None:
        if use := self._use(node):
            async with use.reading:
                before = set(use.pods)
                listing = await self._client.list(PODS, f"{field_is('spec.nodeName', node)},{UNFINISHED}")
                bound_meanwhile = {uid: pod for uid, pod in use.pods.items() if uid not in before}
                use.pods = bound_meanwhile | {pod.uid: pod for pod in listing.items}
                use.read = True

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(supervised(self.heartbeat.run))
            while True:
                while self.heartbeat.problem:
                    await self._wakeup.wait()
                following = tasks.create_task(supervised(partial(self._follow, term := self.heartbeat.term)))
                while not self.heartbeat.problem and term == self.heartbeat.term:
                    await self._wakeup.wait(self.heartbeat.expiry)
                following.cancel()
                await asyncio.wait([following])
                self._report_stop()

    def _report_stop(self) -> None:
        if problem := self.heartbeat.problem:
            log.warning("Binding has stopped", scheduler=self._name, problem=problem)

    async def _follow(self, term: int) -> None:
        """A new Reflector, so that each term begins with a list."""

        def health() -> None:
            view.listed = view.listed or reflector.problem is None

        async with asyncio.TaskGroup() as tasks:
            view = self._view = _View(term, self.heartbeat.shared_group, tasks)
            handlers = Handlers[Node](partial(self._see, view), partial(self._forget, view), health)
            reflector = Reflector(self._client, NODES, handlers, WATCH_TIMEOUT)
            try:
                await reflector.run()
            finally:
                self._view = None

    def _current(self) -> _View | None:
        view = self._view
        return view if view and view.term == self.heartbeat.term and not self.heartbeat.problem else None

    def _use(self, node: str) -> _Use | None:
        return view.uses.get(node) if (view := self._current()) else None

    def _see(self, view: _View, node: Node) -> None:
        handoff, ours = Handoff.of(node), node.owner == self._name
        if not (ours or view.shares(node) or (handoff and handoff.target == self._name)):
            self._forget(view, node)
            return
        view.nodes[node.name] = node
        if (ours or view.shares(node)) and not (handoff and handoff.phase is Phase.RELEASING):
            view.uses.setdefault(node.name, _Use())
        else:
            view.uses.pop(node.name, None)
        self._tend_soon(view, node.name)

    def _forget(self, view: _View, node: Node) -> None:
        view.nodes.pop(node.name, None)
        view.uses.pop(node.name, None)

    def _tend_soon(self, view: _View, name: str) -> None:
        if name not in view.tending:
            view.tending.add(name)
            view.tasks.create_task(supervised(partial(self._tend, view, name)))

    async def _tend(self, view: _View, name: str) -> None:
        """Does what the node calls for, until it calls for nothing."""
        failures, answered = 0, None
        while view is self._current() and (node := view.nodes.get(name)):
            use, handoff, delay = view.uses.get(name), Handoff.of(node), 0.0
            try:
                if use and not use.read:
                    async with self._requests:
                        await self.read_pods(name)
                elif node.version == answered or not handoff or not (key := self._answer_to(node, handoff)):
                    break
                elif key == keys.RELEASED and (left := self._predecessor_expiry() - now()) > 0:
                    delay = min(left, 1)
                else:
                    await self._answer(node, key, handoff)
                    answered = node.version
            except KubeError as error:
                log.recurring("Cannot take or give up a node; retrying", node=name, problem=str(error))
                failures += 1
                delay = busy_delay(error) or PRODUCTION.backoff(Failure.REQUEST, failures)
            await asyncio.sleep(delay)
        view.tending.discard(name)

    def _predecessor_expiry(self) -> float:
        """An earlier process of this name may have left binds on their way, and we cannot know which."""
        return self._restarted_at + (self.heartbeat.validity or 0)

    def _answer_to(self, node: Node, handoff: Handoff) -> str | None:
        if handoff.phase is Phase.RELEASING:
            due = handoff.source == self._name and not handoff.answered(node, keys.RELEASED)
            return keys.RELEASED if due and node.name not in self._in_flight else None
        if handoff.target != self._name or any(handoff.answered(node, key) for key in keys.ANSWERS):
            return None
        return keys.RESERVED if self._accept(node) else keys.REFUSED

    async def _answer(self, node: Node, key: str, handoff: Handoff) -> None:
        """Only this version takes it. So a late `released` cannot follow an abort and the binds after it."""
        metadata = {"resourceVersion": node.version, "annotations": {key: handoff.id}}
        with suppress(ConflictError, NotFoundError):  # The node has changed, and the watch will tell how.
            async with self._requests:
                await self._client.patch(NODES, node.name, {"metadata": metadata})
