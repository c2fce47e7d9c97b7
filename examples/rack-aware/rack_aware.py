"""Shares out every rack fairly, except those that are reserved for one scheduler."""

from collections.abc import Mapping

from shuffler.plugins import Node, Reads, Refuse, Scheduler


class RackAware:
    def __init__(self, label: str, reserved: Mapping[str, str] | None = None) -> None:
        self._label = label
        self._reserved = dict(reserved or {})  # The scheduler's name, by rack.

    def reads(self, schedulers: Mapping[str, Scheduler]) -> Reads:
        return Reads(labels=[self._label])

    def pool(self, node: Node) -> str | None:
        return node.labels.get(self._label)

    def filter(self, node: Node, scheduler: Scheduler) -> Refuse | None:
        rack = node.labels.get(self._label, "")
        holder = self._reserved.get(rack)
        if holder and holder != scheduler.name:
            return Refuse(f"{rack} is reserved for {holder}")
        return None
