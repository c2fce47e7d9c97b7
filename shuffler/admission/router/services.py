"""Watches Services, whose pods get a scheduler's default constraints, while any group has hard ones."""

from collections.abc import Mapping
from functools import partial

from shuffler.admission.values import Service
from shuffler.admission.wire.routing import SERVICES
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.runtime.index import Index
from shuffler.runtime.supervision import Tasks

# Each Service's name and selector, by its namespace and the first label of that selector.
_Selectors = Index[tuple[str, str, str], tuple[str, tuple[tuple[str, str], ...]]]


class Services:
    def __init__(self, client: Client, watch_timeout: float) -> None:
        self._client, self._watch_timeout = client, watch_timeout
        self._watch: Reflector[Service] | None = None
        self._selectors, self._tasks = _Selectors(), Tasks()
        self.run = self._tasks.run

    def follow(self, *, needed: bool) -> None:
        if needed != bool(self._watch):
            self._selectors = _Selectors()
            update = partial(_update, self._selectors)
            handlers = Handlers[Service](partial(update, None), partial(update, new=None), update=update)
            self._watch = Reflector(self._client, SERVICES, handlers, self._watch_timeout) if needed else None
            self._tasks.set(None, self._watch.run if self._watch else None)

    def select(self, namespace: str, labels: Mapping[str, str]) -> bool:
        """Whether any does. While they cannot be read, any pod that has labels may be selected."""
        if not (self._watch and self._watch.installed):
            return bool(labels)
        found = (each for label in labels.items() for _, each in self._selectors.of((namespace, *label)))
        return any(all(label in labels.items() for label in selector) for selector in found)


def _update(selectors: _Selectors, old: Service | None, new: Service | None) -> None:
    for service, present in ((old, False), (new, True)):
        if service and service.selector:
            place = service.name.partition("/")[0], *service.selector[0]
            selectors.set(place, (service.name, service.selector), present)
