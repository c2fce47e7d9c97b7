"""Judges a bind by this replica's ledger, and reserves its room."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from shuffler.admission.binder.cache import Cache
from shuffler.admission.binder.groups import Groups
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.rules import Attempt, overtakes, refusal
from shuffler.admission.binder.taints import Taints
from shuffler.admission.binder.values import Result, Verdict
from shuffler.admission.values import NO_TERMS, Bind, Node, Pod
from shuffler.kube.errors import KubeError
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import now

log = Log(__name__)

_MOST_RESERVATIONS = 20_000  # Past this, binds fail or the watch is far behind, and memory must not follow.
_FOR_SIBLINGS, _POLL, _LOOKS_PER_POLL = 1.0, 0.05, 8
_OF_ROOM = (Result.REQUESTS, Result.PORTS, Result.HELD, Result.ATTACH_LIMIT)


class _Facts:
    """What had to be read, because the watches lack it."""

    pod: Pod | None = None
    node: Node | None = None
    problem: str | None = None  # Why the ledger may lack a rival.
    cleared = False  # No rule refuses the bind, and nothing was awaited since they were asked.


class Judge:
    def __init__(
        self, cache: Cache, groups: Groups, taints: Taints, metrics: BinderMetrics, term: Callable[[], int]
    ) -> None:
        self._cache, self._ledger = cache, cache.ledger
        self._groups, self._taints, self._metrics, self._term = groups, taints, metrics, term
        self._overtaking = 0  # Binds that wait for their siblings.

    async def as_leader(self, bind: Bind, deadline: float) -> Verdict | None:
        """None if this replica does not lead, or has ceased to meanwhile."""
        if not (term := self._term()):
            return None
        facts = await self._read(bind, deadline)
        return self._decide(bind, facts) if self._term() == term else None

    async def without_leader(self, bind: Bind, deadline: float) -> Verdict:
        """As the failure policy would, but a rival that this replica knows of still counts."""
        facts = _Facts() if self._groups.needs_leader(bind) else await self._read(bind, deadline)
        facts.problem = "no binder leads"
        return self._decide(bind, facts)

    async def _read(self, bind: Bind, deadline: float) -> _Facts:
        """Usually this finds all in the cache, and does not wait."""
        cache, facts = self._cache, _Facts()
        if not cache.synced:
            facts.problem = "the binder has yet to list the pods"
            return facts
        try:
            facts.node = self._ledger.nodes.get(bind.node)
            if not cache.suffices(bind):
                async with asyncio.timeout_at(deadline):
                    await self._fetch(bind, facts)
        except (KubeError, TimeoutError) as error:
            facts.problem = f"the binder cannot read from the API server: {str(error) or 'timed out'}"
            log.recurring("Cannot read what a bind is judged by", problem=str(error) or "timed out")
            return facts
        until = min(now() + _FOR_SIBLINGS, deadline)
        while not (verdict := self._refusal(bind, facts)) and now() < until and self._overtakes(bind, facts):
            await self._wait_for_siblings(until)
        facts.cleared = bool(facts.node) and not verdict
        if facts.node and verdict:
            with suppress(KubeError, TimeoutError):  # The refusal then stands, and costs a retry.
                async with asyncio.timeout_at(deadline):
                    if verdict.result is Result.GROUP:
                        facts.node = await cache.fetch_node(bind.node)
                    elif verdict.result in _OF_ROOM:
                        await cache.notice_departures(facts.node)
        return facts

    async def _wait_for_siblings(self, until: float) -> None:
        """Each look counts over all nodes, so the more binds wait, the less often each may look."""
        self._overtaking += 1
        try:
            await asyncio.sleep(min(_POLL * (1 + self._overtaking // _LOOKS_PER_POLL), until - now()))
        finally:
            self._overtaking -= 1

    async def _fetch(self, bind: Bind, facts: _Facts) -> None:
        cache = self._cache
        facts.pod = await cache.fetch_pod(bind)
        facts.node = self._ledger.nodes.get(bind.node) or await cache.fetch_node(bind.node)
        if facts.node:
            await cache.catch_up(facts.node)
        if (pod := cache.pod(bind, facts.pod)) and (pod.claims or pod.terms is not NO_TERMS):
            await cache.taken_over.wait()  # For a second after a term begins.

    def _refusal(self, bind: Bind, facts: _Facts) -> Verdict | None:
        if not (attempt := self._attempt(bind, facts)):
            return None
        return self._groups.refusal(attempt.needs.scheduler, attempt.node) or refusal(attempt)

    def _overtakes(self, bind: Bind, facts: _Facts) -> bool:
        """A scheduler's binds arrive in any order. One that counts on a sibling waits for its verdict."""
        pod = self._cache.pod(bind, facts.pod)
        if not (pod and pod.needs and pod.needs.counted_by and self._groups.serves(pod.needs.scheduler)):
            return False
        attempt = self._attempt(bind, facts)
        return attempt is not None and overtakes(attempt)

    def _attempt(self, bind: Bind, facts: _Facts) -> Attempt | None:
        """None for a bind that the API server will turn down itself: its pod is gone or bound."""
        pod = self._cache.pod(bind, facts.pod)
        if not (pod and pod.needs and not pod.node and facts.node):
            return None
        return Attempt(self._ledger, pod, pod.needs, facts.node, bind.caller, now(), bool(bind.process))

    def _decide(self, bind: Bind, facts: _Facts) -> Verdict:
        """It does not wait, so no other bind comes between the verdict and the reservation."""
        ledger, pod = self._ledger, self._cache.pod(bind, facts.pod)
        facts.node = facts.node or ledger.nodes.get(bind.node)
        full = len(ledger.reservations) >= _MOST_RESERVATIONS
        problem = facts.problem or ("too many binds are on their way" if full else None)
        if problem and self._groups.needs_leader(bind):
            verdict = Verdict(Result.NO_LEADER, f"{problem}, and this member would race with the others")
        else:
            admitted = Result.UNREADABLE if pod and pod.terms is None else Result.ADMITTED
            refused = None if facts.cleared else self._refusal(bind, facts)
            verdict = refused or Verdict(Result.UNGUARDED if problem else admitted)
        if bind.dry_run:
            return verdict
        if not (pod and pod.needs):
            self._metrics.count(verdict.result)
            return verdict
        self._metrics.count(verdict.result, pod.needs.scheduler)
        if verdict.reason:
            ledger.refuse(pod, verdict.result, now())
            ledger.holds.keep_nomination(pod, bind.node, now())
            log.debug("Refused a bind", pod=pod.name, node=bind.node, reason=verdict.reason)
            if verdict.result is Result.HELD:
                self._taints.want(bind.node)
            elif verdict.result is Result.PORTS and ledger.waiting.times_refused(pod, Result.PORTS) > 1:
                self._taints.avoid(bind.node, pod)  # Its scheduler may have lost sight of the rival's port.
        elif facts.node and not pod.node and not full:
            ledger.reserve(pod, facts.node, bind.caller, now())
        return verdict
