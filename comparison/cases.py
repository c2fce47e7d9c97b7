"""Inputs on which schedulers with strict partitions, or with none, do not act as one."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from comparison import bodies
from comparison.bodies import HOST, UNROUTED, ZONE, Body, deployment, node_name, pod, pods, template
from comparison.extender import RESOURCE
from comparison.turn import Turn
from shuffler.errors import ShufflerError
from shuffler.sandbox.waiting import until

Play = Callable[[Turn], Awaitable[None]]

_WHOLE, _HALF, _QUARTER = 31, 15, 7.5  # Of a node.


@dataclass(frozen=True)
class Case:
    name: str
    nodes: Sequence[Body]
    play: Play
    preempts: bool = False
    """Then only the waits of pods with a priority count, and the group may evict fewer pods."""


CASES: dict[str, Case] = {}
LIMITS: dict[str, Case] = {}
"""Where a group is known to differ. These run only by name."""


def _case(nodes: int, *, preempts: bool = False, among: dict[str, Case] = CASES) -> Callable[[Play], None]:
    def register(play: Play) -> None:
        name = play.__name__.strip("_").replace("_", "-")
        among[name] = Case(name, bodies.nodes(nodes), play, preempts)

    return register


@_case(nodes=40)
async def _empty_nodes(turn: Turn) -> None:
    """Eight pods of high priority go to a member whose nodes are full, while 30 others are empty."""
    filler = template("filler", _QUARTER)
    await turn.create_all(pod(f"filler-{n}", filler, nodeName=node_name(n // 4)) for n in range(40))
    await turn.create_all(pods(8, template("urgent", _WHOLE, priority="high", labels=UNROUTED)))


@_case(nodes=24)
async def _job_and_spread(turn: Turn) -> None:
    """A Job fills half the cluster. A Deployment of high priority has a hard zone spread."""
    await turn.create(bodies.job(48, template("batch", _QUARTER)))
    await turn.settle()
    await turn.create(deployment(12, template("web", _HALF, priority="high", **bodies.spread("web", ZONE))))


@_case(nodes=36)
async def _scale_up(turn: Turn) -> None:
    """A Deployment with a zone spread and a host anti-affinity goes from 6 to 30 replicas."""
    rules = bodies.spread("web", ZONE) | bodies.apart("web", HOST)
    await turn.create(deployment(6, template("web", 1, **rules)))
    await turn.settle()
    await turn.scale("web", 30)


@_case(nodes=16)
async def _local_volumes(turn: Turn) -> None:
    """StatefulSets of both kinds, whose unbound volumes are all on the last member's nodes."""
    volumes = (bodies.local_volume(f"disk-{n}", node_name(12 + n % 4)) for n in range(6))
    await turn.create_all([bodies.LOCAL, *volumes])
    await turn.create(bodies.stateful_set(2, template("ordered", 1), "OrderedReady"))
    await turn.create(bodies.stateful_set(4, template("parallel", 1), "Parallel"))


@_case(nodes=4)
async def _volume_and_backlog(turn: Turn) -> None:
    """A pod has taken its local volume on the last free node, and is yet to be bound, when others come."""
    whole = template("filler", _WHOLE)
    fillers = (pod(f"filler-{n}", whole, nodeName=node_name(n)) for n in range(3))
    storage = bodies.LOCAL, bodies.local_volume("disk", node_name(3)), bodies.local_claim("data")
    await turn.create_all([*storage, *fillers])
    await turn.create(pod("db", template("db", _WHOLE, claim="data")))
    await turn.until_bound(["data"])
    await turn.create_all(pods(4, template("web", _WHOLE)))


@_case(nodes=8)
async def _host_ports(turn: Turn) -> None:
    """24 pods want one host port. A kube-scheduler that loses a race for it forgets that it is taken."""
    await turn.create_all(pods(24, template("proxy", 1, port=8080)))


@_case(nodes=8)
async def _extender_resource(turn: Turn) -> None:
    """Each member gets a pod whose resource an extender manages, and finds on one node."""
    await turn.create_all(pods(4, template("encoder", 1, extended=RESOURCE)))


@_case(nodes=48)
async def _own_scheduler(turn: Turn) -> None:
    """130 pods for 96 slots. Half of them stay with the cluster's own scheduler."""
    web, names = template("web", _HALF), (turn.arm.name, turn.beside.name)
    await turn.create_all(pod(f"web-{n}", web, schedulerName=names[n % 2]) for n in range(130))


@_case(nodes=8)
async def _exclusive_claim(turn: Turn) -> None:
    """Two pods share a ReadWriteOncePod claim, four times over."""
    claims = [f"data-{n}" for n in range(4)]
    await turn.create_all(each for claim in claims for each in bodies.exclusive_claim(claim))
    await turn.until_bound(claims)
    await turn.create_all(each for claim in claims for each in pods(2, template(claim, 1, claim=claim)))


@_case(nodes=16)
async def _one_node(turn: Turn) -> None:
    """One node has room for a large pod. Then each member gets a pod that selects one other node."""
    await turn.create_all(pod(f"small-{n}", template("small", 3), nodeName=node_name(n)) for n in range(15))
    await turn.create(pod("large", template("large", _WHOLE, labels=UNROUTED)))
    await turn.create_all(pods(4, template("choosy", 1, nodeSelector={HOST: node_name(5)})))


@_case(nodes=4)
async def _new_node(turn: Turn) -> None:
    """Pods wait in a full cluster. A node registers, as a kubelet's does, and then becomes ready."""
    await turn.create_all(pods(12, template("web", _HALF)))
    await turn.settle()
    node = bodies.nodes(5)[-1]
    not_ready = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    await turn.add_nodes([{**node, "spec": {"taints": [not_ready]}}])
    await turn.settle()
    await turn.patch("Node", node["metadata"]["name"], {"spec": {"taints": None}})
    await until(lambda: len(turn.record.bound) == 10, "pods on the new node")


@_case(nodes=24)
async def _host_spread(turn: Turn) -> None:
    await turn.create(deployment(30, template("web", 1, **bodies.spread("web", HOST))))


@_case(nodes=16)
async def _drain_in_pause(turn: Turn) -> None:
    """`kubectl drain` takes four nodes, and the replacements need every node that is left."""
    await turn.create(deployment(12, template("web", _WHOLE)))
    await turn.settle()
    drained = sorted(life.node for life in turn.record.bound)[:4]
    await _shuffler(turn, "pause")
    try:
        await asyncio.to_thread(turn.arm.plane.kubectl, "drain", *drained)
        await turn.settle()
    finally:
        await _shuffler(turn, "resume")


@_case(nodes=24, preempts=True)
async def _preemptors(turn: Turn) -> None:
    """A full cluster, and a burst of preemptors whose victims are replaced at once."""
    await turn.create(deployment(96, template("filler", _QUARTER, terminationGracePeriodSeconds=3)))
    await turn.settle()
    await turn.create_all(pods(16, template("urgent", _WHOLE, priority="high")))


@_case(nodes=18, preempts=True)
async def _spread_preemptors(turn: Turn) -> None:
    """The same, but the preemptors are four workloads with a hard spread, which routing keeps together."""
    await turn.create(deployment(36, template("filler", _HALF, terminationGracePeriodSeconds=3)))
    await turn.settle()
    for app in ("api", "cart", "search", "web"):
        await turn.create(deployment(3, template(app, _WHOLE, priority="high", **bodies.spread(app, HOST))))


@_case(nodes=24, preempts=True, among=LIMITS)
async def _preemptors_in_rollout(turn: Turn) -> None:
    """As at 50%: of four workloads that preempt, two stay with the cluster's own scheduler."""
    await turn.create(deployment(96, template("filler", _QUARTER, terminationGracePeriodSeconds=3)))
    await turn.settle()
    sides = zip(("api", "cart", "search", "web"), (turn.arm.name, turn.beside.name) * 2, strict=True)
    await turn.create_all(
        deployment(4, template(app, _WHOLE, priority="high", schedulerName=name)) for app, name in sides
    )


async def _shuffler(turn: Turn, command: str) -> None:
    if turn.arm.controller:
        arguments = ["-P", "-m", "shuffler", command, f"--kubeconfig={turn.arm.plane.kubeconfig}"]
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=pipe, stderr=pipe)
        _, complaint = await process.communicate()
        if process.returncode:
            raise ShufflerError(f"shuffler {command} failed: {complaint.decode().strip()}")
