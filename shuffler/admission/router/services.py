"""Watches Services, whose pods get a scheduler's default constraints, while any group has hard ones."""

import asyncio
from collections.abc import Callable, Mapping

from shuffler.admission.values import Service
from shuffler.admission.wire.routing import SERVICES
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector

_POLL = 1.0


class Services:
    def __init__(self, client: Client, watch_timeout: float, needed: Callable[[], object]) -> None:
        self._client, self._watch_timeout, self._needed = client, watch_timeout, needed
        self._watch: Reflector[Service] | None = None
        self._by_label: dict[tuple[str, str, str], dict[str, Service]] = {}  # By namespace and first label.

    async def run(self) -> None:
        while True:
            await self._until(needed=True)
            handlers = Handlers[Service](self._add, self._remove, update=self._update)
            self._watch = Reflector(self._client, SERVICES, handlers, self._watch_timeout)
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(self._watch.run())
                await self._until(needed=False)
                watching.cancel()
            self._watch, self._by_label = None, {}

    def select(self, namespace: str, labels: Mapping[str, str]) -> bool:
        """Whether any does. While they cannot be read, any pod that has labels may be selected."""
        if not (self._watch and self._watch.installed):
            return bool(labels)
        found = (self._by_label.get((namespace, *label), {}).values() for label in labels.items())
        return any(all(label in labels.items() for label in each.selector) for some in found for each in some)

    async def _until(self, *, needed: bool) -> None:
        while bool(self._needed()) != needed:  # noqa: ASYNC110
            await asyncio.sleep(_POLL)

    def _add(self, service: Service) -> None:
        if service.selector:
            self._by_label.setdefault(_place(service), {})[service.name] = service

    def _remove(self, service: Service) -> None:
        if service.selector:
            del self._by_label[place := _place(service)][service.name]
            if not self._by_label[place]:
                del self._by_label[place]

    def _update(self, old: Service, new: Service) -> None:
        self._remove(old)
        self._add(new)


def _place(service: Service) -> tuple[str, str, str]:
    return service.name.partition("/")[0], *service.selector[0]
