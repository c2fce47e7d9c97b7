"""Watches DeviceClasses, since a pod may ask for a device as for an extended resource."""

from shuffler.admission.values import DeviceClass, Requests
from shuffler.admission.wire.routing import DEVICE_CLASSES
from shuffler.kube.client import Client
from shuffler.kube.reflector import Handlers, Reflector

_BY_CLASS = "deviceclass.resource.kubernetes.io/"  # Every class provides the resource of its name.


class DeviceClasses:
    def __init__(self, client: Client, watch_timeout: float) -> None:
        handlers = Handlers[DeviceClass](self._changed, self._changed)
        self.watch = Reflector(client, DEVICE_CLASSES, handlers, watch_timeout)
        self._resources: set[str] | None = None

    @property
    def exist(self) -> bool:
        return bool(self.watch.objects)

    def provide(self, requests: Requests) -> bool:
        """Any of them."""
        if self._resources is None:
            self._resources = {each.resource for each in self.watch.objects.values()}
        return any(name in self._resources or name.startswith(_BY_CLASS) for name, _ in requests)

    def _changed(self, _: DeviceClass) -> None:
        self._resources = None
