"""One stream of pods through a fresh control plane, timed from the first creation to the last bind."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

import aiohttp
import msgspec

from benchmarks import group
from benchmarks.api import connect, for_each, send
from benchmarks.cluster import PODS, Cluster
from benchmarks.group import GROUP
from benchmarks.usage import cpu_seconds, machine_cpu_seconds
from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.resources import NODES
from shuffler.sandbox import node_body
from shuffler.sandbox.kube_scheduler import pod_body

MOST_WAITING = 64

_CORES = 15  # Of a pod.
_PODS_THAT_FIT = 2  # On a node, which has 31.5 cores.
_CREATORS = 16
_STALLED = 60.0
_AFTERMATH = 0.5  # A scheduler still sends its last Events, and reads its last binds.
_EVENTS = "/apis/events.k8s.io/v1/namespaces/default/events"


@dataclass(frozen=True)
class Outcome:
    rate: float  # Pods a second.
    overcommitted: int
    routed: float  # In percent.
    busy_cores: float
    # Milliseconds of CPU for each pod:
    schedulers: float
    router: float
    controller: float
    api_server: float
    all: float  # Of the machine, so with etcd, the extender and ourselves.


class _Pod(msgspec.Struct):
    class Metadata(msgspec.Struct, rename="camel"):
        resource_version: str
        annotations: dict[str, str] = {}

    class Spec(msgspec.Struct, rename="camel"):
        node_name: str

    metadata: Metadata
    spec: Spec


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


def pods_for(nodes: int) -> int:
    """They fill 90% of the cluster, so schedulers that raced would overcommit nodes."""
    return round(0.9 * _PODS_THAT_FIT * nodes)


async def run(
    schedulers: int, nodes: int, base: dict[str, object] | None = None, *, bare: bool = False
) -> Outcome:
    """With `bare`, the members are only objects, and we make the writes that their processes would."""
    members = group.configs(schedulers, nodes, base)
    pids: dict[str, list[int]] = {"schedulers": [], "router": [], "controller": []}
    with ExitStack() as stack:
        plane = await group.start_control_plane(stack)
        pids["api_server"] = [plane.apiserver_pid]
        async with connect(plane) as session:
            cluster = Cluster(session)
            await for_each(range(nodes), lambda n: cluster.create(NODES, node_body(_node(n))), _CREATORS)
            if bare:
                names = [member.name for member in members]
                await cluster.add_schedulers(names)
                await cluster.set_group(names, GROUP)
            else:
                started = await group.start_kube_schedulers(plane, stack, members)
                pids["schedulers"] += (each.process.pid for each in started)
            if schedulers > 1:
                controller = await group.start_controller(plane, stack, nodes)
                pids["controller"].append(controller.pid)
                pids["router"].append((await group.start_router(plane, stack)).process.pid)
            return await _measure(cluster, pods_for(nodes), pids, bare=bare)


async def _measure(cluster: Cluster, count: int, pids: Mapping[str, list[int]], *, bare: bool) -> Outcome:
    def spent() -> dict[str, float]:
        return {part: sum(map(cpu_seconds, processes)) for part, processes in pids.items()}

    before, busy, started = spent(), machine_cpu_seconds(), time.monotonic()
    bound = await _stream(cluster, count, bare=bare)
    seconds, busy = time.monotonic() - started, machine_cpu_seconds() - busy
    await asyncio.sleep(_AFTERMATH)
    return Outcome(
        rate=count / seconds,
        overcommitted=sum(n > _PODS_THAT_FIT for n in Counter(pod.spec.node_name for pod in bound).values()),
        routed=100 * sum(keys.ROUTED_FROM in pod.metadata.annotations for pod in bound) / count,
        busy_cores=busy / seconds,
        all=1000 * busy / count,
        **{part: 1000 * (after - before[part]) / count for part, after in spent().items()},
    )


async def _stream(cluster: Cluster, count: int, *, bare: bool) -> list[_Pod]:
    """A pod is created whenever one is bound, so creating costs each pod alike, whatever the pace."""
    room = asyncio.Semaphore(MOST_WAITING)
    bound: list[_Pod] = []

    async def create(number: int) -> None:
        await room.acquire()
        await cluster.create(PODS, pod_body(f"pod-{number:05}", GROUP, _CORES))
        if bare:
            await _bind(cluster, f"pod-{number:05}", _node(number // _PODS_THAT_FIT))

    async def follow() -> None:
        """A busy API server ends a watch that has fallen a few events behind."""
        while len(bound) < count:
            version = bound[-1].metadata.resource_version if bound else "0"
            query = {"watch": "true", "fieldSelector": "spec.nodeName!=", "resourceVersion": version}
            async with cluster.session.get(PODS.path(), params=query) as watch:
                while len(bound) < count and (line := await next_line(watch)):
                    if not watch.ok or (event := msgspec.json.decode(line, type=_Event)).type == "ERROR":
                        raise ShufflerError(f"the watch failed at {len(bound)} of {count} pods: {line!r}")
                    if event.type == "ADDED":
                        bound.append(msgspec.json.decode(event.object, type=_Pod))
                        room.release()

    async def next_line(watch: aiohttp.ClientResponse) -> bytes:
        try:
            return await asyncio.wait_for(watch.content.readline(), _STALLED)
        except TimeoutError:
            raise ShufflerError(f"stalled at {len(bound)} of {count} pods bound") from None

    async def create_all() -> None:
        await for_each(range(count), create, _CREATORS)

    await for_each((follow, create_all), lambda job: job(), 2)
    return bound


async def _bind(cluster: Cluster, pod: str, node: str) -> None:
    binding = {"metadata": {"name": pod}, "target": {"name": node}}
    event = {
        "metadata": {"name": pod},
        "eventTime": "2025-01-01T00:00:00.000000Z",
        "reportingController": GROUP,
        "reportingInstance": GROUP,
        "type": "Normal",
        "action": "Binding",
        "reason": "Scheduled",
        "regarding": {"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": pod},
        "note": f"Bound to {node}",
    }
    for path, body in ((f"{PODS.path(pod)}/binding", binding), (_EVENTS, event)):
        await send(
            cluster.session, "POST", path, msgspec.json.encode(body), {"Content-Type": "application/json"}
        )


def _node(number: int) -> str:
    return f"node-{number:06}"
