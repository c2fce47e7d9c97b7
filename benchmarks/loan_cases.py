"""Pods that fit the cluster and not their partition, and how long loans take to get them bound.

Each case gets a control plane, 40 nodes, four kube-schedulers and a controller with default flags.
The tests play the same cases, and use the same judge.
"""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from benchmarks.api import PATCHING, connect, send
from benchmarks.controller import Controller
from benchmarks.report import markdown
from shuffler.errors import ShufflerError
from shuffler.sandbox import ControlPlane, node_body
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.workload import first_failure, start_schedulers, until

Json = dict[str, Any]

GROUP = BORROWER = "shards"
MEMBERS = (BORROWER, "shards-2", "shards-3", "shards-4")

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
SCHEDULERS = "/apis/scheduling.godel.kubewharf.io/v1alpha1/schedulers"

OWNER = "godel.bytedance.com/scheduler-name"
LABEL = "nodeshuffler.io/scheduler"
LOAN = "nodeshuffler.io/loan"

_HOST, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_UNITS = {"m": 1, "": 1000, "Mi": 1000 * 2**20, "Gi": 1000 * 2**30}
_PATIENCE = 600.0


@dataclass
class Case:
    """Its pods select its nodes, so cases can share a cluster. The first ten nodes are the borrower's."""

    name: str
    nodes: list[Json] = field(default_factory=list)
    given: list[tuple[str, Json]] = field(default_factory=list)  # What exists beforehand, by collection.
    pods: list[Json] = field(default_factory=list)  # All for the borrower.

    def __post_init__(self) -> None:
        for number in range(40):
            home = MEMBERS[number // 10]
            labels = {"case": self.name, LABEL: home}
            self.nodes.append(node_body(f"{self.name}-{number:02}", labels=labels, annotations={OWNER: home}))

    def objects(self) -> list[tuple[str, Json]]:
        """All but `pods`, in the order in which to create them."""
        return [*((NODES, node) for node in self.nodes), *self.given]

    def submit(self, count: int, cpu: str, kind: str = "ReplicaSet", **spec: object) -> None:
        version = "batch/v1" if kind == "Job" else "apps/v1"
        owner = {"apiVersion": version, "kind": kind, "name": self.name, "uid": self.name, "controller": True}
        for number in range(count):
            pod: Json = pod_body(f"{self.name}-{number:02}", BORROWER, cpu)
            pod["metadata"] |= {"labels": {"case": self.name}, "ownerReferences": [owner]}
            pod["spec"] |= {"nodeSelector": {"case": self.name}, **spec}
            self.pods.append(pod)

    def over(self, key: str, **fields: object) -> Json:
        """A term of pod affinity or of a spread, about its own pods."""
        return {"topologyKey": key, "labelSelector": {"matchLabels": {"case": self.name}}, **fields}


def _job(case: Case) -> None:
    case.submit(72, "15750m", kind="Job")  # Half a node each, so 90% of the cluster.


def _anti_affinity(case: Case) -> None:
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [case.over(_HOST)]}
    case.submit(15, "1", affinity={"podAntiAffinity": apart})


def _host_spread(case: Case) -> None:
    spread = case.over(_HOST, maxSkew=1, whenUnsatisfiable="DoNotSchedule")
    case.submit(30, "1", topologySpreadConstraints=[spread])


def _zone_spread(case: Case) -> None:
    for number, node in enumerate(case.nodes):
        zones = "ab" if number < 10 else "abc"
        node["metadata"]["labels"][_ZONE] = zones[number % len(zones)]
    spread = case.over(_ZONE, maxSkew=1, whenUnsatisfiable="DoNotSchedule")
    case.submit(12, "1", topologySpreadConstraints=[spread])


def _one_node(case: Case) -> None:
    gpu = {"example.com/gpu": "1"}
    for resources in ("capacity", "allocatable"):
        case.nodes[17]["status"][resources] |= gpu
    case.submit(1, "1")
    case.pods[0]["spec"]["containers"][0]["resources"]["limits"] = gpu


def _local_volume(case: Case) -> None:
    """Bound as the volume controller would have left it."""
    name, size = case.name, {"storage": "1Gi"}
    host = {"key": _HOST, "operator": "In", "values": [case.nodes[27]["metadata"]["name"]]}
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": name}
    local = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    volume = {
        "capacity": size,
        "local": {"path": "/mnt/disk"},
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [host]}]}},
    }
    bound = {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    case.given += [
        (CLASSES, {"metadata": {"name": name}, **local}),
        (VOLUMES, {"metadata": {"name": name}, "spec": shared | volume}),
        (
            CLAIMS,
            {"metadata": bound, "spec": {**shared, "volumeName": name, "resources": {"requests": size}}},
        ),
    ]
    case.submit(1, "1", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])


def _critical(case: Case) -> None:
    """Every node is full, and only the last member's pods rank below this one."""
    critical = {"priorityClassName": "system-cluster-critical"}
    for node in case.nodes:
        name, home = node["metadata"]["name"], node["metadata"]["annotations"][OWNER]
        pod: Json = pod_body(f"fills-{name}", home, "31")
        pod["spec"] |= {"nodeName": name, **({} if home == MEMBERS[-1] else critical)}
        case.given.append((PODS, pod))
    case.submit(1, "16", priorityClassName=critical["priorityClassName"])


def cases() -> list[Case]:
    """The slowest first."""
    made = []
    for fill in (_host_spread, _anti_affinity, _job, _zone_spread, _critical, _local_volume, _one_node):
        made.append(Case(fill.__name__.strip("_").replace("_", "-")))
        fill(made[-1])
    return made


def overcommitted(nodes: Iterable[Json], pods: Iterable[Json]) -> list[str]:
    """The nodes whose pods request more of anything than is allocatable. It reads containers only."""
    requested = Counter[tuple[str, str]]()
    for pod in pods:
        if node := pod["spec"].get("nodeName"):
            requests = [each["resources"].get("requests", {}) for each in pod["spec"]["containers"]]
            for resources in (*requests, {"pods": "1"}):
                requested.update({(node, key): _thousandths(amount) for key, amount in resources.items()})
    room = {node["metadata"]["name"]: node["status"]["allocatable"] for node in nodes}
    over = {
        node for (node, key), total in requested.items() if total > _thousandths(room[node].get(key, "0"))
    }
    return sorted(over)


def _thousandths(quantity: str) -> int:
    digits = re.sub(r"\D+$", "", quantity)
    return int(digits) * _UNITS[quantity.removeprefix(digits)]


class _FirstSeen(dict[str, float]):
    """When each object was first seen to meet a condition."""

    def __init__(self, holds: Callable[[Json], object]) -> None:
        self._holds = holds

    def see(self, body: Json) -> None:
        if self._holds(body):
            self.setdefault(body["metadata"]["name"], time.monotonic())


async def _follow(session: aiohttp.ClientSession, collection: str, *sightings: _FirstSeen) -> None:
    """A busy API server ends a watch that falls behind. The next one begins with the present state."""
    path = f"{collection}?watch=true&resourceVersion=0"
    while True:
        async with session.get(path, timeout=aiohttp.ClientTimeout()) as response:
            if not response.ok:
                raise ShufflerError(f"cannot watch {collection}: {response.status} {response.reason}")
            async for line in response.content:
                event = json.loads(line)
                for each in sightings if event["type"] != "ERROR" else ():
                    each.see(event["object"])


async def _create(session: aiohttp.ClientSession, objects: Iterable[tuple[str, Json]]) -> None:
    for collection, body in objects:
        await send(
            session, "POST", collection, json.dumps(body).encode(), {"Content-Type": "application/json"}
        )


async def _set_up(case: Case, stack: ExitStack) -> ControlPlane:
    plane = await asyncio.to_thread(stack.enter_context, ControlPlane())
    await asyncio.to_thread(plane.install_crds, optional=False)
    await start_schedulers(plane, stack, *MEMBERS)
    async with connect(plane) as session:
        await _create(session, case.objects())
        joining = json.dumps({"spec": {"group": GROUP}}).encode()
        for member in MEMBERS:
            await send(session, "PATCH", f"{SCHEDULERS}/{member}", joining, PATCHING)
    controller = stack.enter_context(Controller(plane))
    await controller.wait_until_at_rest()
    return plane


async def _measure(case: Case, turn: asyncio.Lock, progress: Callable[[str], None]) -> Mapping[str, str]:
    """It has the machine to itself until its first loan. From then on it mostly waits for retries."""
    marked = _FirstSeen(
        lambda pod: any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ()))
    )
    bound = _FirstSeen(lambda pod: pod["spec"].get("nodeName"))
    lent = _FirstSeen(lambda node: LOAN in node["metadata"]["annotations"])
    names = {pod["metadata"]["name"] for pod in case.pods}
    with ExitStack() as stack, ExitStack() as alone:
        await turn.acquire()
        alone.callback(turn.release)
        async with connect(await _set_up(case, stack)) as session, asyncio.TaskGroup() as tasks:
            watches = (_follow(session, PODS, marked, bound), _follow(session, NODES, lent))
            following = [tasks.create_task(watch) for watch in watches]
            began = time.monotonic()
            await _create(session, ((PODS, pod) for pod in case.pods))
            await until(lambda: lent, f"a loan for {case.name}", _PATIENCE)
            alone.close()
            await until(lambda: names <= bound.keys(), f"the pods of {case.name} to be bound", _PATIENCE)
            nodes, pods = [json.loads(await send(session, "GET", path))["items"] for path in (NODES, PODS)]
            for task in following:
                task.cancel()
        await asyncio.to_thread(stack.close)
    row = {
        "Case": case.name,
        "Pods": str(len(names)),
        "Nodes lent": str(len(lent)),
        "First mark to first loan": f"{min(lent.values()) - min(marked.values()):.1f} s",
        "All bound": f"{max(bound[name] for name in names) - began:.0f} s",
        "Nodes overcommitted": str(len(overcommitted(nodes, pods))),
    }
    progress(", ".join(f"{column}: {cell}" for column, cell in row.items()))
    return row


async def _table(progress: Callable[[str], None]) -> str:
    turn = asyncio.Lock()
    async with asyncio.TaskGroup() as tasks:
        runs = [tasks.create_task(_measure(case, turn, progress)) for case in cases()]
    rows = [run.result() for run in runs]
    return markdown(list(rows[0]), [list(row.values()) for row in rows])


def measure(progress: Callable[[str], None]) -> str:
    try:
        return asyncio.run(_table(progress))
    except ExceptionGroup as error:
        raise first_failure(error) from None
