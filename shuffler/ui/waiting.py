"""The pods that wait for a node, by scheduler: from the watch if there is one, and else from a list."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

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


class Waiting(NamedTuple):
    report: dict[str, object]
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
    """A row is named for the Scheduler that serves its pods' scheduler name, or else by that name."""
    queues = defaultdict[tuple[bool, str], list[tuple[bool, str, str]]](list)
    for name, pod in pending.items():
        if pod.wait:
            wanted = pod.wait.scheduler_name
            queue = queues[wanted not in served_by, served_by.get(wanted, wanted)]
            queue.append((not pod.wait.unschedulable, pod.created, name))
    rows = [
        {
            "name": name,
            "served": not unserved,
            "pending": len(queue),
            "unschedulable": sum(not untried for untried, _, _ in queue),
            "since": min(created for _, created, _ in queue),
            "pods": [pod for _, _, pod in heapq.nsmallest(_MOST_NAMED, queue)],
        }
        for (unserved, name), queue in heapq.nsmallest(_MOST_SCHEDULERS, queues.items())
    ]
    report = {
        "time": time,
        "pending": len(pending),
        "unschedulable": sum(pod.wait.unschedulable for pod in pending.values() if pod.wait),
        "schedulers": rows,
        "moreSchedulers": len(queues) - len(rows),
    }
    return Waiting(report, list(pending))
