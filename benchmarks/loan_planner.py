"""The loan planner alone, from a snapshot to the loans. One member's nodes are full, and its pods wait."""

import random
import time
from collections import Counter
from collections.abc import Callable

from benchmarks import pod_population
from benchmarks.pod_population import MEMBERS, PODS_PER_NODE
from benchmarks.report import Row
from shuffler.api.scheduling import Footprint, Match, NodeSummary, Requests, Workload
from shuffler.errors import ShufflerError
from shuffler.planning.loans.plan import Prospect
from shuffler.planning.loans.planner import plan_loans
from shuffler.planning.loans.snapshot import Demand, Member, NodeState, Snapshot, Usage

_WAITING_PER_NODE = 2
_BORROWER = MEMBERS[0]
_MILLICORES, _MIB = 31_500, 124 * 1024
_ZONE, _ZONES = "topology.kubernetes.io/zone", 3


def measure(nodes: int, runs: int) -> list[Row]:
    states, waiting = _nodes(nodes), _WAITING_PER_NODE * nodes
    rng, alike = random.Random(0), Workload("batch", _BORROWER, _requests(2000, 4096), controller="job")

    def different(number: int, millicores: range) -> Workload:
        zone = ((Match(_ZONE, "In", (f"zone-{rng.randrange(_ZONES)}",)),),)
        requests = _requests(rng.choice(millicores), rng.randrange(256, 8192))
        selectors = (zone,) if number % 2 else ()
        return Workload("batch", _BORROWER, requests, selectors=selectors, controller=f"job-{number}")

    def row(name: str, workload: Callable[[int], Workload], expected: Prospect) -> Row:
        seconds = [_time(states, [workload(n) for n in range(waiting)], expected) for _ in range(runs)]
        return Row(name, "s", seconds, at_most=1)

    return [
        row(f"Planning loans for {waiting:,} waiting pods, all alike", lambda _: alike, Prospect.LOAN),
        row("The same, all different", lambda n: different(n, range(500, 3500)), Prospect.LOAN),
        row(
            "The same, all different and fitting nowhere",
            lambda n: different(n, range(29_000, _MILLICORES)),
            Prospect.NO_ROOM,
        ),
    ]


def _requests(millicores: int, mib: int) -> Requests:
    return ("cpu", millicores), ("memory", mib * 2**20), ("pods", 1)


def _nodes(count: int) -> list[NodeState]:
    bound = [Counter[Footprint]() for _ in range(count)]
    for pod in pod_population.running(count, PODS_PER_NODE * count):
        labels, requests = (("app", str(pod.owner.number)),), _requests(pod.owner.millicores, pod.owner.mib)
        bound[pod.node][Footprint("default", labels, 1000 * (pod.owner.number % 3), requests)] += 1
    allocatable = {**dict(_requests(_MILLICORES, _MIB)), "pods": 110}
    states = []
    for index, footprints in enumerate(bound):
        name, owner = f"node-{index:06}", MEMBERS[index % len(MEMBERS)]
        if owner == _BORROWER:
            free = _MILLICORES - Usage.of(footprints).requested("cpu", 0)
            footprints[Footprint("batch", (), 0, _requests(max(free, 1), 1))] = 1
        of_node = {"kubernetes.io/hostname": name, _ZONE: f"zone-{index % _ZONES}"}
        node = NodeSummary(name, name, "1", labels=of_node, allocatable=allocatable)
        states.append(NodeState(node, Usage.of(footprints), owner))
    return states


def _time(nodes: list[NodeState], workloads: list[Workload], expected: Prospect) -> float:
    demand = [
        Demand(f"batch/pod-{number}", _BORROWER, each, overdue=False) for number, each in enumerate(workloads)
    ]
    snapshot = Snapshot(nodes, dict.fromkeys(MEMBERS, Member(_BORROWER)), demand)
    started = time.perf_counter()
    plan = plan_loans(snapshot)
    seconds = time.perf_counter() - started
    if (prospects := Counter(each.prospect for each in plan.verdicts.values())) != {expected: len(demand)}:
        raise ShufflerError(f"the plan should give every pod {expected}, but gave {dict(prospects)}")
    return seconds
