"""Judges a group by the events of its pods. It uses no code of the binder."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

KIND = "kind"  # A label on each pod.

_UNITS = {"m": 1, "": 1000, "Mi": 1000 * 2**20, "Gi": 1000 * 2**30}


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


class Judge:
    """It must see every event, in order."""

    def __init__(self, nodes: Iterable[Json]) -> None:
        self.waits: dict[str, Wait] = {}
        self.overcommitted: set[str] = set()  # At any bind.
        self._nodes = {node["metadata"]["name"]: node for node in nodes}
        self._pods_on: defaultdict[str, dict[str, Json]] = defaultdict(dict)

    def is_bound(self, pod: str) -> bool:
        return pod in self.waits and self.waits[pod].bound is not None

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
