"""Takes new pods through both reviews, and through the watch events that follow each answer.

Each replaces the oldest pod on its node, so the cluster keeps its size.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from itertools import islice

from benchmarks.measuring.pods.population import Replica
from benchmarks.measuring.pods.samples import Kind, Samples, Stage
from benchmarks.measuring.pods.server import Pods
from benchmarks.replica import reviews, traits
from benchmarks.replica.load import Connection
from shuffler.api.pods import Rule
from shuffler.errors import ShufflerError

EVENTS = 7  # For each pod: created, bound, three updates of its status, terminating and deleted.

_SCHEDULING = 400  # So many pods are between their route and their bind.
_STARTING = 400  # And so many between their bind and their last event.
_MOST_UNSENT = 256  # Events. New pods wait for the watch, or a load would end before the work does.

_Step = tuple[str, Replica, Stage]


class Lives:
    def __init__(self, pods: Pods, samples: Samples, nodes: int, members: Collection[str]) -> None:
        self._pods, self._samples, self._members = pods, samples, members
        self._new = traits.new_pods(nodes)
        self._on_node = defaultdict[int, deque[Replica]](deque)  # The oldest first.
        for pod in pods.running:
            if pod.owner.kind is not Kind.DAEMON_SET:
                self._on_node[pod.node].append(pod)
        self._to_route = deque[Replica]()
        self._to_bind = deque[tuple[Replica, asyncio.Event]]()  # It is set when the pod is stored.
        self._unbound = 0
        self._later = deque[Iterator[_Step]]()
        self._tied: dict[int, str] = {}  # The member of each workload that must stay together.

    def add(self, count: int) -> int:
        """Returns the number of reviews that so many more pods need."""
        self._to_route += islice(self._new, count)
        self._unbound += count
        return 2 * count

    async def ask(self, connection: Connection) -> None:
        """Send the next review."""
        if self._to_route and len(self._to_bind) < _SCHEDULING:
            await self._route(connection, self._to_route.popleft())
        else:
            await self._bind(connection, *self._to_bind.popleft())

    async def _route(self, connection: Connection, pod: Replica) -> None:
        self._to_bind.append((pod, stored := asyncio.Event()))
        while self._pods.counts.unsent_events > _MOST_UNSENT:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        answer = await connection.post(b"/route", reviews.route_review(pod, self._samples))
        pod.scheduler, pod.rule = reviews.route_in(reviews.admitted(pod, answer))
        alone = pod.rule not in (Rule.KEY, Rule.TOPOLOGY, Rule.DEVICES)
        together = alone or self._tied.setdefault(pod.owner.number, pod.scheduler) == pod.scheduler
        if not (together and pod.scheduler in self._members and pod.rule in traits.rules_for(pod)):
            raise ShufflerError(f"a {pod.owner.trait} went to {pod.scheduler} by the rule {pod.rule}")
        self._pods.emit("ADDED", pod, Stage.QUEUED)
        stored.set()

    async def _bind(self, connection: Connection, pod: Replica, stored: asyncio.Event) -> None:
        """The last bind of a load is shown after the other pods' events, so it tells that those are read."""
        await stored.wait()
        reviews.admitted(pod, await connection.post(b"/bind", reviews.bind_review(pod)))
        self._unbound -= 1
        while len(self._later) > (_STARTING if self._unbound else 0):
            if step := next(steps := self._later.popleft(), None):
                self._pods.emit(*step)
                self._later.append(steps)
        self._pods.emit("MODIFIED", pod, Stage.BOUND)
        self._later.append(self._rest(pod))

    def _rest(self, pod: Replica) -> Iterator[_Step]:
        old = self._on_node[pod.node].popleft()
        yield "MODIFIED", old, Stage.TERMINATING
        yield "MODIFIED", pod, Stage.CREATING
        yield "DELETED", old, Stage.TERMINATING
        yield "MODIFIED", pod, Stage.STARTING
        yield "MODIFIED", pod, Stage.READY
        self._on_node[pod.node].append(pod)
