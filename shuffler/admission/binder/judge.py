"""Judges a bind by this replica's ledger, and reserves its room."""

import asyncio
from contextlib import suppress

from shuffler.admission.binder import hold_rules, room_rules, topology_rules, volume_rules
from shuffler.admission.binder.attempt import Attempt
from shuffler.admission.binder.cache import Cache, Case
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.taints import Taints
from shuffler.admission.binder.topology_rules import overtakes
from shuffler.admission.binder.verdict import Result, Verdict
from shuffler.admission.groups import Groups
from shuffler.admission.values import Node
from shuffler.kube.errors import KubeError
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import now

log = Log(__name__)

_MOST_RESERVATIONS = 20_000  # Past this, binds fail or the watch is far behind, and memory must not follow.
_FOR_SIBLINGS, _POLL, _LOOKS_PER_POLL = 1.0, 0.05, 8
# A watch that is behind can cause these, so we read before we refuse.
_DOUBTED = (Result.GROUP, Result.REQUESTS, Result.PORTS, Result.HELD, Result.ATTACH_LIMIT)
_RULES = (
    room_rules.requests,
    room_rules.ports,
    topology_rules.anti_affinity,
    topology_rules.affinity,
    topology_rules.spread,
    volume_rules.single_pod_claims,
    volume_rules.attach_limits,
    hold_rules.in_the_domain,
    hold_rules.on_the_node,  # Last, since a refusal for a hold taints the node.
)


def refusal(attempt: Attempt) -> Verdict | None:
    """The rules only read the ledger, and refuse only for a rival."""
    return next(filter(None, (rule(attempt) for rule in _RULES)), None)


def group_refusal(groups: Groups, scheduler_name: str, node: Node) -> Verdict | None:
    if (group := groups.of_pods(scheduler_name)) and groups.has_left(node, group):
        return Verdict(Result.GROUP, f"{node.name} has left the group {group}, and belongs to {node.owner}")
    return None


class Judge:
    """Wait for nothing between `examine` and `decide`, so that no other bind comes between."""

    def __init__(self, cache: Cache, groups: Groups, taints: Taints, metrics: BinderMetrics) -> None:
        self._cache, self._ledger = cache, cache.ledger
        self._groups, self._taints, self._metrics = groups, taints, metrics
        self._overtaking = 0  # Binds that wait for their siblings.

    async def examine(self, case: Case, deadline: float) -> None:
        """Look for a rival. A process that wakes from a stall may go on before it has read the watch."""
        stalls = self._cache.notice_stalls()
        await self._examine(case, deadline)
        if self._cache.notice_stalls() > stalls:
            await self._examine(case, deadline)

    async def _examine(self, case: Case, deadline: float) -> None:
        """The last look comes after the last wait."""
        try:
            if self._cache.synced:
                await self._cache.prepare(case, deadline)
            else:
                case.problem = "the binder has yet to list the pods"
        except (KubeError, TimeoutError) as error:
            case.problem = f"the binder cannot read from the API server: {str(error) or 'timed out'}"
            log.recurring("Cannot read what a bind is judged by", problem=str(error) or "timed out")
        case.node = case.node or self._ledger.nodes.get(case.bind.node)
        until = now() if case.problem else min(now() + _FOR_SIBLINGS, deadline)
        while (attempt := self._look(case)) and now() < until and self._overtakes(attempt):
            await self._wait_for_siblings(until)
        if case.node and case.refusal and case.refusal.result in _DOUBTED and not case.problem:
            with suppress(KubeError, TimeoutError):  # The refusal then stands, and costs a retry.
                async with asyncio.timeout_at(deadline):
                    if case.refusal.result is Result.GROUP:
                        case.node = await self._cache.fetch_node(case.node.name) or case.node
                    else:
                        await self._cache.notice_departures(case.node)
            self._look(case)

    def decide(self, case: Case) -> Verdict:
        """Give the verdict, and reserve the room or note the refusal."""
        bind, ledger, pod = case.bind, self._ledger, self._cache.pod(case)
        full = len(ledger.reservations) >= _MOST_RESERVATIONS
        problem = case.problem or ("too many binds are on their way" if full else None)
        if problem and self._groups.needs_leader(bind):
            verdict = Verdict(Result.NO_LEADER, f"{problem}, and this member would race with the others")
        else:
            admitted = Result.UNREADABLE if pod and pod.terms is None else Result.ADMITTED
            verdict = case.refusal or Verdict(Result.UNGUARDED if problem else admitted)
        if bind.dry_run:
            return verdict
        if not (pod and pod.needs):
            self._metrics.count(verdict.result)
            return verdict
        self._metrics.count(verdict.result, pod.needs.scheduler)
        if verdict.reason:
            ledger.refuse(pod, bind.node, verdict.result, now())
            log.debug("Refused a bind", pod=pod.name, node=bind.node, reason=verdict.reason)
            if verdict.result is Result.HELD:
                self._taints.want(bind.node)
            elif verdict.result is Result.PORTS and ledger.waiting.times_refused(pod, Result.PORTS) > 1:
                self._taints.avoid(bind.node, pod)  # Its scheduler may have lost sight of the rival's port.
        elif case.node and not pod.node and not full:
            ledger.reserve(pod, case.node, bind.caller, now())
        return verdict

    def _look(self, case: Case) -> Attempt | None:
        """Ask the rules. Returns what they have passed."""
        bind, pod, case.refusal = case.bind, self._cache.pod(case), None
        if not (pod and pod.needs and not pod.node and case.node):
            return None  # The API server will turn it down itself: its pod is gone or bound.
        attempt = Attempt(self._ledger, pod, pod.needs, case.node, bind.caller, now(), bool(bind.process))
        case.refusal = group_refusal(self._groups, pod.needs.scheduler, case.node) or refusal(attempt)
        return None if case.refusal else attempt

    def _overtakes(self, attempt: Attempt) -> bool:
        """A scheduler's binds arrive in any order. One that counts on a sibling waits for its verdict."""
        needs = attempt.needs
        return bool(needs.counted_by and self._groups.of_pods(needs.scheduler) and overtakes(attempt))

    async def _wait_for_siblings(self, until: float) -> None:
        """Each look counts over all nodes, so the more binds wait, the less often each may look."""
        self._overtaking += 1
        try:
            await asyncio.sleep(min(_POLL * (1 + self._overtaking // _LOOKS_PER_POLL), until - now()))
        finally:
            self._overtaking -= 1
