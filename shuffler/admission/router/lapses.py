"""Checks that a member's Lease has really lapsed. It may be our watch that has fallen silent."""

import asyncio
from collections.abc import Callable
from functools import partial

from shuffler.api.objects import Scheduler
from shuffler.cache.renewals import Renewal
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.errors import KubeError
from shuffler.kube.resources import LEASES
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import now

log = Log(__name__)

_POLL = 0.2
_PATIENCE = 3.0  # For a read, whose connection may be silent too, and for new watches to catch up.
_AT_ONCE = 8


class Lapses:
    def __init__(self, state: ClusterState, client: Client, watch_afresh: Callable[[], None]) -> None:
        self._state, self._client, self._watch_afresh = state, client, watch_afresh
        self._last: dict[str, Renewal] = {}  # By member: a renewal after which a read has shown no other.

    def is_in_doubt(self, member: str) -> bool:
        """A Lease that was released needs no check, since the watch has told us of that."""
        renewal = self._state.renewals.get(member)
        return bool(renewal and renewal.at < renewal.lapses_at <= now() and self._last.get(member) != renewal)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL)
            schedulers = self._state.schedulers
            self._last = {name: renewal for name, renewal in self._last.items() if name in schedulers}
            doubted = [
                each for each in schedulers.values() if each.spec.group and self.is_in_doubt(each.name)
            ]
            if not doubted:
                continue
            renewed: list[str] = []
            await for_each(doubted, partial(self._check, renewed), at_once=_AT_ONCE)
            if any(map(self.is_in_doubt, renewed)):
                log.recurring("A watch has missed a Lease's renewals; watching afresh", member=renewed[0])
                self._watch_afresh()
            if any(self.is_in_doubt(each.name) for each in doubted):
                await asyncio.sleep(_PATIENCE)

    async def _check(self, renewed: list[str], member: Scheduler) -> None:
        renewal, reference = self._state.renewals.get(member.name), member.spec.lease
        if not (renewal and reference):
            return
        try:
            async with asyncio.timeout(_PATIENCE):
                lease = await self._client.get(LEASES.within(reference.namespace), reference.name)
        except (KubeError, TimeoutError) as error:
            problem = str(error) or "no answer"
            log.recurring("Cannot confirm that a Lease has lapsed", member=member.name, problem=problem)
            return
        if lease and lease.renewed != renewal.stamp:
            renewed.append(member.name)
        else:
            self._last[member.name] = renewal
