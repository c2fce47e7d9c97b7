"""What the binder adds to the wait of a pod that has the cluster to itself.

The pod's namespace decides whom the API server asks about its bind. So the ways take turns pod by pod, under
the same kube-scheduler, and a machine whose speed drifts favours none.
"""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from statistics import median
from typing import Any

from benchmarks.measuring.report import percentile, spread, verdict
from shuffler.admin.group_config import member_name
from shuffler.errors import ShufflerError
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.router import BINDER
from shuffler.sandbox.waiting import PATIENCE, enter_together
from testbed.cluster import PODS, Cluster, open_cluster
from testbed.judging.record import Life, Record, recording
from testbed.metrics import binds, leads, scrape
from testbed.programs import GROUP, control_plane, start_kube_schedulers
from testbed.races.racers import racer
from testbed.router import Router
from testbed.tables import markdown

_NONE, _LEADER, _STANDBY = "none", "leader", "standby"  # The namespaces.
_WAYS = {_NONE: "No webhook", _LEADER: "Through the leader", _STANDBY: "Through a standby"}
_MEMBER = member_name(GROUP, 2)  # The first member's binds go to the other of the binder's two webhooks.
_NODES = 20
_ROUNDS = 8  # In a run. A round has the ways in every order.
_PAUSE = 0.02  # For all programs to be done with the last pod.
_MOST_ADDED = 5.0  # In ms.
_CONFIGURATION = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{BINDER}"

_Waits = Mapping[str, list[float]]  # By way, in ms.


async def measure(runs: int, progress: Callable[[str], None]) -> str:
    results = []
    with control_plane() as plane, ExitStack() as stack:
        async with open_cluster(plane) as cluster, recording(cluster.session) as record:
            replicas = await _set_up(cluster, stack)
            pods = _LonePods(cluster, record)
            await pods.waits(rounds=2)  # Meanwhile the API server takes up the webhooks, and connects.
            for number in range(runs):
                before = await _counts(replicas)
                results.append(waits := await pods.waits(_ROUNDS))
                counted = [new - old for new, old in zip(await _counts(replicas), before, strict=True)]
                if counted != (due := [len(waits[_NONE]) * times for times in (1, 1, 2)]):
                    raise ShufflerError(f"the binds took other ways: the replicas count {counted}, not {due}")
                medians = ", ".join(f"{way} {median(waits[way]):.1f} ms" for way in _WAYS)
                progress(f"Run {number + 1} of {runs}: {medians}")
    return _report(results)


async def _set_up(cluster: Cluster, stack: ExitStack) -> dict[str, Router]:
    plane = cluster.plane
    await cluster.add_nodes(_NODES)
    await cluster.add_schedulers([GROUP, _MEMBER])
    await cluster.set_group([GROUP, _MEMBER], GROUP)
    for way in _WAYS:
        await cluster.post("/api/v1/namespaces", {"metadata": {"name": way}})
    leader, standby = Router(plane, [GROUP]), Router(plane, [GROUP])
    await enter_together(stack, leader)
    await asyncio.to_thread(leader.process.wait_until, leader.leads, "the binder")
    await asyncio.to_thread(standby.start)
    stack.callback(standby.kill)
    replicas = {_LEADER: leader, _STANDBY: standby}
    webhooks = [each for way, replica in replicas.items() for each in _webhooks(replica, way)]
    await cluster.patch(_CONFIGURATION, {"webhooks": webhooks})
    await start_kube_schedulers(plane, stack, [racer(_MEMBER)])
    return replicas


def _webhooks(replica: Router, namespace: str) -> list[dict[str, Any]]:
    """The binder's, as the chart has them, but for one namespace."""
    binder: dict[str, Any] = replica.configurations(replica.port)[-1]
    only = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    return [each | only | {"name": f"{namespace}.{each['name']}"} for each in binder["webhooks"]]


async def _counts(replicas: Mapping[str, Router]) -> list[int]:
    """The reviews that each replica was sent, and the binds that the leader has admitted."""
    if not await leads(replicas[_LEADER]):
        raise ShufflerError("the binder's leader has lost its Lease")
    sent = [await scrape(each, "shuffler_bind_duration_seconds_count") for each in replicas.values()]
    return [*(count for ((_, count),) in sent), (await binds(replicas[_LEADER]))["admitted"]]


class _LonePods:
    def __init__(self, cluster: Cluster, record: Record) -> None:
        self._cluster = cluster
        self._numbers = itertools.count()
        self._name = ""
        self._bound = asyncio.Queue[float]()
        record.listeners.append(self._notice)

    async def waits(self, rounds: int) -> _Waits:
        waits = defaultdict(list)
        for order in list(itertools.permutations(_WAYS)) * rounds:
            for way in order:
                waits[way].append(1000 * await self._wait(way))
        return waits

    async def _wait(self, namespace: str) -> float:
        """From the request that creates it until a watch shows it bound."""
        pods, name = PODS.within(namespace), f"pod-{next(self._numbers)}"
        await asyncio.sleep(_PAUSE)
        self._name, began = name, time.monotonic()
        await self._cluster.create(pods, pod_body(name, _MEMBER, 1))
        try:
            bound = await asyncio.wait_for(self._bound.get(), PATIENCE)
        except TimeoutError:
            raise ShufflerError(f"{pods.describe(name)} is not bound after {PATIENCE:.0f} s") from None
        await self._cluster.delete(pods.path(name))
        return bound - began

    def _notice(self, life: Life) -> None:
        if life.node and life.pod.name == self._name:
            self._name = ""
            self._bound.put_nowait(life.bound)


def _report(results: list[_Waits]) -> str:
    rows = []
    for way, name in _WAYS.items():
        medians, slow = [median(run[way]) for run in results], [percentile(run[way], 90) for run in results]
        added = [median(run[way]) - median(run[_NONE]) for run in results]
        judged = verdict(
            name, spread(added, " ms", 1), f"at most {_MOST_ADDED:g} ms", median(added) <= _MOST_ADDED
        )
        figures = (spread(each, " ms", 1) for each in (medians, slow))
        rows.append([name, *figures, *(("", "", "") if way == _NONE else judged[1:])])
    columns = ("A lone pod's wait", "Median", "90th percentile", "Added to the median", "Target", "Met")
    return (
        f"- One pod at a time on {_NODES} nodes, {len(results[0][_NONE])} for each way in a run. "
        f"The connections to the replicas, and between them, are open.\n\n{markdown(columns, rows)}"
    )
