"""Judges a group by the events of its pods and nodes. It uses no code of the planner."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.loan_cases import LOAN, OWNER, Json, overcommitted

KIND = "kind"  # A label on each pod.


@dataclass
class Wait:
    pod: str
    kind: str
    member: str
    created: float
    bound: float | None = None
    node: str = ""

    def seconds(self, now: float) -> float:
        """Its age, if it is still unbound."""
        return (now if self.bound is None else self.bound) - self.created


@dataclass
class Absence:
    """A time in which a member was not at work under its own name."""

    member: str
    since: float
    until: float = math.inf

    def touches(self, wait: Wait) -> bool:
        began_in_time = wait.bound is None or self.since < wait.bound
        return wait.member == self.member and began_in_time and wait.created < self.until


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank, so it is always one of the values."""
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1]


class Judge:
    """It must see every event, in order."""

    def __init__(self, nodes: Iterable[Json]) -> None:
        self.waits: dict[str, Wait] = {}
        self.overcommitted: set[str] = set()  # At any bind.
        self.loans = 0
        self.returns = 0
        self._nodes = {node["metadata"]["name"]: node for node in nodes}
        self._pods_on: defaultdict[str, dict[str, Json]] = defaultdict(dict)

    def is_bound(self, pod: str) -> bool:
        return pod in self.waits and self.waits[pod].bound is not None

    def has_waiting_pods(self, member: str) -> bool:
        return any(wait.member == member and wait.bound is None for wait in self.waits.values())

    def see_pod(self, event: str, pod: Json, now: float) -> None:
        metadata, spec = pod["metadata"], pod["spec"]
        name, node = metadata["name"], spec.get("nodeName")
        wait = self.waits.setdefault(name, Wait(name, metadata["labels"][KIND], spec["schedulerName"], now))
        if node and wait.bound is None:
            wait.bound, wait.node = now, node
            self._pods_on[node][name] = pod
            self.overcommitted.update(overcommitted([self._nodes[node]], self._pods_on[node].values()))
        if node and event == "DELETED":
            del self._pods_on[node][name]

    def see_node(self, _event: str, node: Json, _now: float) -> None:
        name = node["metadata"]["name"]
        before, after = (each["metadata"].get("annotations", {}) for each in (self._nodes[name], node))
        self._nodes[name] = node
        if before.get(OWNER) == after.get(OWNER):
            return
        if LOAN in before and json.loads(before[LOAN])["home"] == after.get(OWNER):
            self.returns += 1
        elif LOAN in after:
            self.loans += 1
