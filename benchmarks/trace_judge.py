"""Judges where the pods of a trace ended up, by sums over its rows. It uses no code of the planner."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.trace_workload import PODS_PER_NODE, TraceNode, TracePod, Workload


@dataclass(frozen=True)
class Verdict:
    bound: int
    stranded: int  # Pending pods that fit some node, each taken by itself.
    overcommitted: int


@dataclass
class _Room:
    node: TraceNode
    left: list[int]

    def take(self, pod: TracePod) -> None:
        self.left = [left - asked for left, asked in zip(self.left, _asked(pod), strict=True)]

    def fits(self, pod: TracePod) -> bool:
        allowed = not pod.models or self.node.model in pod.models
        return allowed and all(asked <= left for left, asked in zip(self.left, _asked(pod), strict=True))


def judge(workload: Workload, bindings: Mapping[str, str]) -> Verdict:
    """`bindings` has the node of each bound pod."""
    rooms = {
        node.name: _Room(node, [node.millicores, node.mib, node.milligpus, PODS_PER_NODE])
        for node in workload.nodes
    }
    pending = []
    for pod in workload.pods:
        if pod.name in bindings:
            rooms[bindings[pod.name]].take(pod)
        else:
            pending.append(pod)
    return Verdict(
        bound=len(workload.pods) - len(pending),
        stranded=sum(any(room.fits(pod) for room in rooms.values()) for pod in pending),
        overcommitted=sum(min(room.left) < 0 for room in rooms.values()),
    )


def _asked(pod: TracePod) -> tuple[int, ...]:
    return pod.millicores, pod.mib, pod.milligpus, 1
