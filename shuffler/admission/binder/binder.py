"""The binder's parts, and who answers a bind: the leader, by way of a standby if need be."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct

from shuffler.admission.binder.cache import Cache, Case
from shuffler.admission.binder.judge import Judge
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.taints import Taints
from shuffler.admission.binder.verdict import Verdict
from shuffler.admission.groups import Groups
from shuffler.admission.values import Bind
from shuffler.api import keys
from shuffler.kube.client import Client
from shuffler.kube.election import BINDER_LEASE_NAME, Election
from shuffler.runtime.environment import Environment
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import WallClock, now
from shuffler.settings import Settings

log = Log(__name__)

_ANSWER_WITHIN = 4.5  # The API server waits 5 s for us.
_READ_WITHIN = 2.0
_LEADER_WITHIN = 2.5  # It may have to read.
_HANDOVER = 2.0  # For so long after the leader is lost, binds wait for the next.
_POLL = 0.02
_REFUSED_FOR_LONG = 60.0


class Endpoint(Struct, frozen=True):
    """Where a replica listens, and the SHA-256 of its certificate."""

    address: str
    fingerprint: str


# Has the replica at an endpoint call `Binder.as_leader`. None if it cannot be reached, or does not lead.
AskPeer = Callable[[Endpoint, Bind], Awaitable[Verdict | None]]


class Binder:
    """Every replica keeps a ledger. Only the leader's holds all reservations, so only it can admit safely."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        metrics: BinderMetrics,
        endpoint: Callable[[], Endpoint],
        ask_peer: AskPeer,
        clock: WallClock,
        environment: Environment,
    ) -> None:
        self._settings, self._endpoint, self._ask_peer = settings, endpoint, ask_peer
        self._stopping = False
        self._term = 0  # In which the ledger was last doubted.
        self._leaderless_since = math.inf
        self._renewal: tuple[object, object] = None, None  # The Lease's holder and time, as last seen.
        self.election = Election(
            client,
            settings,
            self._follow,
            clock,
            environment,
            name=BINDER_LEASE_NAME,
            eligible=self._eligible,
            annotations=self._annotations,
        )
        self.groups = Groups()
        self.cache = Cache(client, settings.watch_timeout, clock, environment, self.election.look_now)
        self._ledger = ledger = self.cache.ledger
        self._taints = Taints(client, ledger, self.term)
        self._judge = Judge(self.cache, self.groups, self._taints, metrics)
        metrics.leader.labels(BINDER_LEASE_NAME).set_function(lambda: bool(self.term()))
        metrics.reservations.set_function(lambda: len(ledger.reservations))
        metrics.longest_refusal.set_function(lambda: ledger.waiting.longest_refused(now())[0])

    async def run(self) -> None:
        await run_all(self.cache.run, self.election.run, self._taints.run, self._report_refusals)

    def term(self) -> int:
        """0 unless this replica may admit. It turns to that on time even if the process was frozen."""
        term = self.election.term if self.election.leading and self._eligible() else 0
        if term != self._term:
            self._term = term
            self.cache.doubt()
            if term:
                self.cache.begin_term()
            log.info("Leading the binder" if term else "No longer leading the binder")
        return term

    async def review(self, bind: Bind) -> Verdict:
        began = now()
        deadline = began + _ANSWER_WITHIN
        while not (verdict := await self._ask_leader(bind, deadline)):
            if self._leaderless_since == math.inf:
                self._leaderless_since = began
                self.cache.doubt()
            if now() >= min(self._leaderless_since, began) + _HANDOVER:
                log.recurring("No binder leads, or it cannot be reached", problem=self.election.problem or "")
                return await self._without_leader(bind, deadline)
            await asyncio.sleep(_POLL)
        self._leaderless_since = math.inf
        return verdict

    async def as_leader(self, bind: Bind, deadline: float = math.inf) -> Verdict | None:
        """None if this replica does not lead, or has ceased to meanwhile."""
        if not (term := self.term()):
            return None
        await self._judge.examine(case := Case(bind), min(now() + _READ_WITHIN, deadline))
        return self._judge.decide(case) if self.term() == term else None

    async def hand_over(self) -> None:
        """Admit no more, let the admitted binds land, and release the Lease. It then serves as a standby.

        A bind that has failed never lands. So each gets as long as it would have after a crash: the time
        between the end of a term and the end of its Lease.
        """
        settings, self._stopping = self._settings, True
        grace = settings.leader_elect_lease_duration - settings.leader_elect_renew_deadline
        for reservation in list(self._ledger.reservations):
            while reservation in self._ledger.reservations and now() < reservation.admitted_at + grace:  # noqa: ASYNC110
                await asyncio.sleep(_POLL)
        await self.election.release()

    async def _ask_leader(self, bind: Bind, deadline: float) -> Verdict | None:
        if verdict := await self.as_leader(bind, deadline):
            return verdict
        lease = self.election.lease
        if lease and lease.holder and lease.holder != self.election.identity:
            notes = lease.annotations
            leader = Endpoint(notes.get(keys.BINDER_ADDRESS, ""), notes.get(keys.BINDER_FINGERPRINT, ""))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(now() + _LEADER_WITHIN, deadline)):
                    return await self._ask_peer(leader, bind)
        return None

    async def _without_leader(self, bind: Bind, deadline: float) -> Verdict:
        """As the failure policy would, but a rival that this replica knows of still counts."""
        case = Case(bind)
        if not self.groups.needs_leader(bind):
            await self._judge.examine(case, min(now() + _READ_WITHIN, deadline))
        case.problem = "no binder leads"
        return self._judge.decide(case)

    def _eligible(self) -> bool:
        return self.cache.synced and not self._stopping and bool(self._endpoint().fingerprint)

    def _annotations(self) -> dict[str, str]:
        own = self._endpoint()
        return {keys.BINDER_ADDRESS: own.address, keys.BINDER_FINGERPRINT: own.fingerprint}

    def _follow(self) -> None:
        """A Lease that is released, deleted or taken from us is looked at at once."""
        lease, before = self.election.lease, self._renewal
        self._renewal = (lease.holder, lease.renewed) if lease else (None, None)
        if self._renewal[0] not in (before[0], self.election.identity):
            self.election.look_now()
        if self._renewal != before and self._renewal[0]:
            self._leaderless_since = math.inf
        self.term()

    async def _report_refusals(self) -> None:
        while True:
            await asyncio.sleep(_REFUSED_FOR_LONG)
            seconds, pod = self._ledger.waiting.longest_refused(now())
            if seconds >= _REFUSED_FOR_LONG:
                log.warning("A pod is refused again and again", pod=pod, seconds=round(seconds))
