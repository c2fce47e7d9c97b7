"""The pods that wait for a node, by scheduler: from the watch if there is one, and else from a list."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec import Struct

from shuffler.api.groups import serving
from shuffler.api.pods import PodSummary
from shuffler.cache.state import ClusterState
from shuffler.inspection.pods import read_unbound_pods
from shuffler.kube.client import Client
from shuffler.ui.on_demand import OnDemand

_MOST_SCHEDULERS = 100  # Anybody who may create pods can make up scheduler names.
_MOST_NAMED = 5
_REST_IF_WATCHED = 0.5
_REST_IF_LISTED = 5.0
_REST_PER_SECOND_OF_WORK = 20
_LONGEST_REST = 120.0


class Backlog(Struct, frozen=True):
    name: str  # The Scheduler that serves the pods' scheduler name, or else that name.
    served: bool
    pending: int
    unschedulable: int
    since: str  # When the oldest was created.
    pods: list[str]  # The first few: unschedulable ones before the rest, and the oldest first.


class WaitingReport(Struct, frozen=True, rename="camel"):
    time: datetime
    pending: int
    unschedulable: int
    schedulers: list[Backlog]
    more_schedulers: int


@dataclass(frozen=True)
class Waiting:
    report: WaitingReport
    names: list[str]  # Of all of them, for the search.


def waiting_pods(state: ClusterState, client: Client) -> OnDemand[Waiting]:
    async def read() -> Waiting:
        time = state.clock()
        pods = state.pods if state.pods.current else await read_unbound_pods(client)
        served_by = serving(state.schedulers.values(), state.states)
        return await asyncio.to_thread(_count, dict(pods.pending), served_by, time)

    def rest(took: float) -> float:
        shortest = _REST_IF_WATCHED if state.pods.current else _REST_IF_LISTED
        return min(max(shortest, _REST_PER_SECOND_OF_WORK * took), _LONGEST_REST)

    return OnDemand(read, rest)


def _count(pending: Mapping[str, PodSummary], served_by: Mapping[str, str], time: datetime) -> Waiting:
    queues = defaultdict[tuple[str, bool], list[tuple[bool, str, str]]](list)
    for name, pod in pending.items():
        if pod.wait:
            wanted = pod.wait.scheduler_name
            queue = queues[served_by.get(wanted, wanted), wanted in served_by]
            queue.append((not pod.wait.unschedulable, pod.created, name))
    backlogs = [
        Backlog(
            name,
            served,
            len(queue),
            sum(not untried for untried, _, _ in queue),
            min(created for _, created, _ in queue),
            [pod for _, _, pod in heapq.nsmallest(_MOST_NAMED, queue)],
        )
        for (name, served), queue in queues.items()
    ]
    shown = heapq.nsmallest(_MOST_SCHEDULERS, backlogs, key=lambda each: (not each.served, each.name))
    unschedulable = sum(each.unschedulable for each in backlogs)
    report = WaitingReport(time, len(pending), unschedulable, shown, len(backlogs) - len(shown))
    return Waiting(report, list(pending))
