"""Pins, selectors and pools, written against the same interface as anybody's plugin."""

from collections.abc import Mapping

from shuffler.api import keys
from shuffler.api.objects import Node, Scheduler
from shuffler.plugins.interface import Assign, Only, Reads

CAPACITY = "capacity"
SCHEDULABLE = "schedulable"


class Pin:
    """A pin to a name that is no Scheduler, or to one that is Draining, does nothing."""

    async def reads(self, schedulers: Mapping[str, Scheduler]) -> Reads:
        return Reads(annotations=[keys.PIN])

    async def pre_filter(self, node: Node, schedulers: Mapping[str, Scheduler]) -> Assign | None:
        name = node.annotations.get(keys.PIN, "")
        return Assign(name, f"pinned to {name}") if name in schedulers else None


class NodeSelector:
    """A node goes to the schedulers that select it. If there are none, to those without a selector."""

    async def reads(self, schedulers: Mapping[str, Scheduler]) -> Reads:
        selectors = [s.spec.node_selector for s in schedulers.values() if s.spec.node_selector is not None]
        return Reads(labels={key for selector in selectors for key in selector.keys})

    async def pre_filter(self, node: Node, schedulers: Mapping[str, Scheduler]) -> Only | None:
        selectors = {
            n: s.spec.node_selector for n, s in schedulers.items() if s.spec.node_selector is not None
        }
        if matching := [name for name, selector in selectors.items() if selector.matches(node.labels)]:
            return Only(matching, "another scheduler's nodeSelector claims the node")
        return Only(schedulers.keys() - selectors, "its nodeSelector does not match") if selectors else None


class SpreadBy:
    """One part of a node's pool."""

    def __init__(self, key: str) -> None:
        self._key = key

    async def reads(self, schedulers: Mapping[str, Scheduler]) -> Reads:
        if self._key in (CAPACITY, SCHEDULABLE):
            return Reads(capacity=self._key == CAPACITY, schedulable=self._key == SCHEDULABLE)
        return Reads(labels=[self._key])

    async def pool(self, node: Node) -> str | None:
        if self._key == SCHEDULABLE:
            return "schedulable" if node.schedulable else "unschedulable"
        return node.capacity if self._key == CAPACITY else node.labels.get(self._key)
