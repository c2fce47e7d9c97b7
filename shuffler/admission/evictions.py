"""Keeps a member from evicting a pod for want of room that it only believes to be taken.

kube-scheduler counts a pod on its node from the choice until the bind fails. A preemptor that it tries
meanwhile sees too little room. So if the ledger has room for the preemptor, the eviction waits for such binds
to fail, and is then refused. The scheduler tries the preemptor again at once, and knows better.

The ledger does not know every reason why a pod may not fit. So each preemptor is doubted only once.
"""

import asyncio
import math
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from shuffler.admission.binder.attempt import Attempt
from shuffler.admission.binder.cache import Cache
from shuffler.admission.binder.metrics import BinderMetrics
from shuffler.admission.binder.room_rules import short
from shuffler.admission.groups import Groups
from shuffler.admission.reviews import AdmissionRequest, Unreadable
from shuffler.admission.router.nodes import Nodes
from shuffler.admission.router.pods import PodBody
from shuffler.admission.values import Needs, NewPod, Pod, Toleration
from shuffler.admission.wire.evictions import Eviction, read_eviction
from shuffler.api.objects import ApiObject
from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.resources import Resource
from shuffler.runtime import cache as bounded
from shuffler.runtime.timing import now

# From 1.33 kube-scheduler evicts in the background, and tries the preemptor again if that fails. An earlier
# one would stand still while we wait, and then leave the preemptor. A member may be one version behind.
SINCE_MINOR = 34
_TO_IDENTIFY = 2.0  # With the next two, less than the 5 s for which the API server waits.
_FOR_BINDS = 1.5  # A bind may wait a second for its volume, or for a sibling.
_FOR_A_TRY = 0.5  # In which a scheduler sends the evictions of one preemption.
_POLL = 0.05
_MOST_WAITING = 32  # Each eviction takes a seat at the API server while it waits.
_MOST_CANDIDATES = 256  # For the preemptor. A scheduler tries the oldest pods of a priority first.
_LEFT_ALONE_FOR = 60.0  # A scheduler that named no preemptor may be one that stands still while we wait.
_ANYWHERE = NewPod("", tolerations=(Toleration(operator="Exists"),))


class _Preemptor(ApiObject, frozen=True):
    """The watch does not keep which nodes a pod may use."""

    as_new: NewPod = _ANYWHERE


def _to_preemptor(body: PodBody) -> _Preemptor:
    return _Preemptor(*body.metadata.reference, as_new=body.as_new(body.metadata.namespace))


_PREEMPTORS = Resource("v1", "Pod", "pods", PodBody, _to_preemptor)


class _Doubt(NamedTuple):
    preemptor: Pod  # As it was nominated.
    scheduler: str
    began: float
    ended: float


class EvictionCheck:
    """Each replica answers for itself. A standby lacks the reservations, so it doubts a little more."""

    def __init__(
        self, groups: Groups, cache: Cache, nodes: Nodes, client: Client, metrics: BinderMetrics
    ) -> None:
        self._groups, self._cache, self._ledger = groups, cache, cache.ledger
        self._nodes, self._client, self._metrics = nodes, client, metrics
        self._doubted_until = bounded.Cache[str, float](2**20)  # By the preemptor's UID.
        self._asked_at = bounded.Cache[str, float](2**20)  # By the victim's.
        self._spared_at = bounded.Cache[str, float](2**20)  # Likewise.
        self._silent_at = bounded.Cache[str, float](2**20)  # By scheduler name.
        self._upheld: list[_Doubt] = []  # Lately.
        self._waiting = 0

    async def objection(self, request: AdmissionRequest) -> str | None:
        eviction = read_eviction(request)
        if request.dry_run or (self._cache.minor or 0) < SINCE_MINOR:
            return None
        if not (doubt := self._already_upheld(eviction) or await self._examine(eviction)):
            return None
        self._spared_at.put(eviction.victim, now(), 100)
        self._metrics.refused_evictions.inc()
        return f"pod {doubt.preemptor.name} seems to fit without an eviction, and is to be tried again"

    def _already_upheld(self, eviction: Eviction) -> _Doubt | None:
        """A scheduler goes on to its last victim even if it could not evict the others.

        If it had only assumed that one, it has no node, or has gone to another since. A victim that we have
        spared belongs to a new try.
        """
        self._upheld = [each for each in self._upheld if now() < each.ended + _FOR_A_TRY]
        spared_at = self._spared_at.get(eviction.victim, -math.inf)
        placements = self._ledger.placements.of_pod(eviction.victim)
        for doubt in self._upheld:
            moved = any(each.seen_at > doubt.began for each in placements)
            there = moved or eviction.may_be_on(doubt.preemptor.nominated_node)
            if there and doubt.scheduler == eviction.scheduler and spared_at < doubt.began:
                return doubt
        return None

    async def _examine(self, eviction: Eviction) -> _Doubt | None:
        began, owners = now(), self._members_beside(eviction.scheduler)
        silent = began < self._silent_at.get(eviction.scheduler, -math.inf) + _LEFT_ALONE_FOR
        alone = len(self._ledger.waiting) < 2  # The bind of no other pod can be failing.
        if not owners or silent or alone or self._waiting >= _MOST_WAITING:
            return None
        candidates = [*islice(filter(eviction.may_be_for, self._ledger.waiting.pods()), _MOST_CANDIDATES)]
        if not (suspects := self._suspects(eviction, candidates, owners)):
            return None
        self._waiting += 1
        try:
            with suppress(KubeError, Unreadable):
                async with asyncio.timeout(_TO_IDENTIFY):
                    if not (pod := await self._nominee(eviction, candidates, suspects)):
                        return None
                    read = await self._client.get(_PREEMPTORS.within(pod.namespace), pod.name.split("/")[1])
                if read and await self._keeps_room(pod, read.as_new, owners, eviction.victim):
                    self._upheld.append(doubt := _Doubt(pod, eviction.scheduler, began, now()))
                    return doubt
        except TimeoutError:
            self._silent_at.put(eviction.scheduler, now(), len(eviction.scheduler))
        finally:
            self._waiting -= 1
        return None

    def _members_beside(self, scheduler: str) -> list[str]:
        """All of its group, if it has rivals: other members, or the cluster's own scheduler."""
        group = self._groups.of_pods(scheduler) or ""
        members = [each.name for each in self._groups.members.get(group, ())]
        return members if len(members) > 1 or group == DEFAULT_SCHEDULER else []

    def _suspects(self, eviction: Eviction, candidates: list[Pod], owners: list[str]) -> set[str]:
        """The UIDs of those that may have room, and may still be doubted."""
        suspects, room = set[str](), dict[tuple[Needs | None, str], bool]()
        for pod in candidates:
            until = self._doubted_until.get(pod.uid, math.inf)
            elsewhere = pod.nominated_node and not eviction.may_be_on(pod.nominated_node)
            if now() >= until or (elsewhere and until == math.inf):  # One in doubt may try another node.
                continue
            if (kind := (pod.needs, pod.nominated_node and pod.uid)) not in room:
                room[kind] = self._has_room(pod, _ANYWHERE, owners)
            if room[kind]:
                suspects.add(pod.uid)
        return suspects

    async def _nominee(self, eviction: Eviction, candidates: list[Pod], suspects: set[str]) -> Pod | None:
        """The preemptor, if it is a suspect. It is nominated as the eviction is sent, maybe for a moment."""
        nominees, seen = dict[str, Pod](), asyncio.Event()

        def notice(_: Pod | None, pod: Pod | None) -> None:
            if pod and (node := pod.nominated_node) and eviction.may_be_on(node) and eviction.may_be_for(pod):
                nominees.setdefault(pod.uid, pod)
                seen.set()

        for each in candidates:
            notice(None, each)
        self._cache.on_pod.append(notice)
        try:
            await seen.wait()
            if suspects.isdisjoint(nominees):  # Those may be earlier preemptors.
                await asyncio.sleep(2 * _POLL)
        finally:
            self._cache.on_pod.remove(notice)
        return next((pod for uid, pod in nominees.items() if uid in suspects), None)

    async def _keeps_room(self, pod: Pod, as_new: NewPod, owners: list[str], victim: str) -> bool:
        """Until failing binds have had their time, or its scheduler has no more use for this eviction.

        An event may have the scheduler preempt anew meanwhile. Each refusal makes it try again, and two
        tries at once may evict on two nodes. So an outdated eviction is refused well after the latest.
        """
        until = self._doubted_until.get(pod.uid) or self._doubted_until.put(pod.uid, now() + _FOR_BINDS, 100)
        asked = self._asked_at.put(victim, now(), 100)
        while (latest := self._ledger.waiting.get(pod.name, pod.uid)) and latest.nominated_node:
            if latest.nominated_node != pod.nominated_node or self._asked_at.get(victim, asked) > asked:
                await asyncio.sleep(until + _FOR_A_TRY - now())
                break
            if not (has_room := self._has_room(pod, as_new, owners)) or now() >= until:
                return has_room
            await asyncio.sleep(min(_POLL, until - now()))
        return True

    def _has_room(self, pod: Pod, as_new: NewPod, owners: list[str]) -> bool:
        """By its requests, on a node that `as_new` may use, beside the reservations and others' holds."""
        ledger, time = self._ledger, now()
        if not (needs := pod.needs):
            return False
        for node in self._nodes.with_room(needs.requests, self._nodes.usable(as_new, owners)):
            holders = [
                each
                for each, _ in ledger.holders(ledger.holds.on(node.name, time))
                if each.uid != pod.uid and each.needs and each.needs.priority >= needs.priority
            ]
            if not short(Attempt(ledger, pod, needs, node, "", time), holders):
                return True
        return False
