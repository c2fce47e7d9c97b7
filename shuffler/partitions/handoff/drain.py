"""Reads the pods of a scheduler that knows nothing of handoffs, or of a group, while nodes leave it."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from shuffler.api.handoff import Handoff, Outcome
from shuffler.api.objects import HandoffMode, Node, Scheduler
from shuffler.cache.state import ClusterState
from shuffler.kube.client import REQUEST_TIMEOUT, Client, busy_delay
from shuffler.kube.errors import KubeError
from shuffler.partitions.handoff.heading import read_headings
from shuffler.partitions.handoff.parties import live_scheduler, members_to_wait_for
from shuffler.partitions.handoff.protocol import Pods
from shuffler.partitions.handoff.unbound import Progress, UnboundPods
from shuffler.partitions.moves import Moves
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Wait, Waitlist
from shuffler.runtime.supervision import Tasks
from shuffler.runtime.timing import now

log = Log(__name__)

_SHORTEST_POLL = 0.05
_SLACK = 0.001
_MOST_TIMEOUTS = 10  # However its pods move on, a drain ends after so many times `--handoff-timeout`.


class _Source(NamedTuple):
    """Whose pods are read."""

    kind: str
    name: str


_GROUP, _SCHEDULER = "group", "scheduler"  # The latter goes by `spec.schedulerName`.


@dataclass(frozen=True, slots=True)
class _Drain:
    handoff: Handoff | None
    since: float  # When the handoff turned Releasing.
    progress: Progress = field(default_factory=Progress, compare=False)


@dataclass(slots=True)
class _Poll:
    """It goes on for as long as a node is asking or draining."""

    source: _Source
    unbound: UnboundPods
    read_at: float  # Of the last read that succeeded. At first, when the poll began.
    pods: Pods = Pods.UNREAD  # For a node that no pod is headed for.
    asking: dict[str, float] = field(default_factory=dict)  # Nodes that have yet to take their answer.
    draining: dict[str, _Drain] = field(default_factory=dict)

    @property
    def log_fields(self) -> dict[str, str]:
        return {self.source.kind: self.source.name}

    @property
    def next_read(self) -> str:
        return f"the pods of the {self.source.kind} {self.source.name} to be read"


class Drains:
    """One read serves all nodes of a scheduler or a group, and no node waits for another."""

    def __init__(self, state: ClusterState, client: Client, moves: Moves, waitlist: Waitlist) -> None:
        self._moves = moves
        self._state = state
        self._client = client
        self._waitlist = waitlist
        self._quiet, self._patience = state.settings.drain_delay, state.settings.handoff_timeout
        self._longest = 2 * self._quiet + _MOST_TIMEOUTS * self._patience
        self._polls: dict[_Source, _Poll] = {}  # Each has a task.
        self._between_polls: dict[_Source, UnboundPods] = {}
        self._tasks = Tasks()
        self.run = self._tasks.run

    def ask(self, node: Node, group: str) -> Wait:
        """Until `answer` knows more. `group` is the one that the node leaves, if any."""
        poll = self._poll_for(self._source(node, group))
        poll.asking[node.name] = now()
        return Wait(poll.next_read)

    def answer(self, node: Node, group: str) -> Pods:
        """For a node that still has its label. A preemptor that is retried without it evicts elsewhere."""
        if (poll := self._polls.get(self._source(node, group))) is None:
            return Pods.UNREAD
        poll.asking.pop(node.name, None)
        if node.name not in poll.unbound.awaited:
            return poll.pods
        self._explain(poll, node.name, Outcome.HELD)
        return Pods.HEADED

    def wait(self, node: Node) -> Wait:
        """For a node that is Releasing. The outcome goes into its record."""
        drain = self._present(node.name)
        draining = self._poll_for(self._source(node, drain.handoff.group if drain.handoff else "")).draining
        if draining.get(node.name) != drain:
            draining[node.name] = drain
        return Wait()

    def _source(self, node: Node, group: str) -> _Source:
        if group:
            return _Source(_GROUP, group)
        return _Source(_SCHEDULER, self._state.schedulers[node.owner or ""].scheduler_name)

    def _of(self, source: _Source) -> list[Scheduler]:
        if source.kind == _GROUP:
            return members_to_wait_for(self._state, source.name)
        return [each for each in self._state.schedulers.values() if each.scheduler_name == source.name]

    def _schedulers(self, poll: _Poll) -> list[Scheduler]:
        """With the nodes' owners, since one of those may have left the group."""
        state, nodes = self._state, (*poll.asking, *poll.draining)
        names = {state.maintainer.owners.get(name) or "" for name in nodes}
        owners = filter(None, (live_scheduler(state, name) for name in names))
        return [*self._of(poll.source), *(each for each in owners if each.handoff is HandoffMode.DRAIN)]

    def _present(self, name: str) -> _Drain:
        record = self._moves[name]
        return _Drain(record.handoff, record.since)

    def _poll_for(self, source: _Source) -> _Poll:
        if source not in self._polls:
            unbound = self._between_polls.pop(source, None) or UnboundPods(self._quiet, self._patience)
            self._polls[source] = _Poll(source, unbound, now())
            self._tasks.set(source, partial(self._run, self._polls[source]))
        return self._polls[source]

    async def _run(self, poll: _Poll) -> None:
        while self._is_needed(poll):
            asked_at = now()
            rest = await self._read(poll)
            self._end_drains(poll)
            self._waitlist.wake(poll.next_read)
            await asyncio.sleep(rest or self._rest(poll, asked_at))
        del self._polls[poll.source]
        self._waitlist.wake(poll.next_read)
        if poll.unbound.trim():
            self._between_polls[poll.source] = poll.unbound
        self._between_polls = {key: each for key, each in self._between_polls.items() if self._of(key)}

    def _is_needed(self, poll: _Poll) -> bool:
        """A node that has asked may wait long for its turn in the queue, and must then find a fresh read."""
        moves, too_old = self._moves.ledger.moves, now() - self._longest
        poll.asking = {name: at for name, at in poll.asking.items() if name in moves and at > too_old}
        poll.draining = {name: drain for name, drain in poll.draining.items() if drain == self._present(name)}
        return bool(poll.asking or poll.draining)

    def _rest(self, poll: _Poll, asked_at: float) -> float:
        """Cut short for the moment at which the scheduler has had time to see every label go."""
        usual = max(self._quiet / 2, _SHORTEST_POLL)
        seen_at = max((drain.since + self._quiet for drain in poll.draining.values()), default=asked_at)
        return min(usual, seen_at - now() + _SLACK) if seen_at > asked_at else usual

    async def _read(self, poll: _Poll) -> float | None:
        """Returns how long a busy server wants us to stay away."""
        asked_at = now()
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT):  # For all pages and retries together.
                headings = await read_headings(self._client, self._schedulers(poll))
        except (KubeError, TimeoutError) as error:
            problem = str(error) or f"no whole answer within {REQUEST_TIMEOUT:.0f}s"
            log.recurring("Cannot read pods for a drain", **poll.log_fields, problem=problem)
            poll.pods = Pods.UNREADABLE if now() + _SLACK >= poll.read_at + self._patience else Pods.UNREAD
            return min(busy_delay(error, self._state.environment.random) or 0, self._patience)
        poll.pods, poll.read_at = Pods.CLEAR, now()
        poll.unbound.update(headings, asked_at, poll.read_at)
        return None

    def _end_drains(self, poll: _Poll) -> None:
        for name, drain in list(poll.draining.items()):
            if drain == self._present(name) and (outcome := self._outcome(poll, name, drain)):
                del poll.draining[name]
                self._explain(poll, name, outcome)
                self._moves.drained(name, outcome)

    def _outcome(self, poll: _Poll, name: str, drain: _Drain) -> Outcome | None:
        if poll.pods is Pods.CLEAR and (outcome := poll.unbound.judge(name, drain.since, drain.progress)):
            return outcome
        over = poll.pods is Pods.UNREADABLE or now() >= drain.since + self._longest
        return Outcome.TIMEOUT if over else None

    def _explain(self, poll: _Poll, node: str, outcome: Outcome) -> None:
        tell = partial(log.recurring, node=node, **poll.log_fields)
        if outcome is Outcome.HELD:
            tell("A pod holds a node, so the node stays", pod=poll.unbound.awaited[node])
        elif outcome is Outcome.FORCED:
            tell("Pods have been left untried for longer than any could hold a node; forcing the handoff")
        elif outcome is Outcome.TIMEOUT and poll.pods is Pods.CLEAR and (heading := poll.unbound.in_doubt):
            tell("A pod may be holding a node, so the drain is given up", pod=heading.pod, why=heading.doubt)
