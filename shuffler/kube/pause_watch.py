"""The pause as one replica knows it.

The election reads the leader Lease only now and then, and would miss a pause or a resume just before the
Lease is deleted. A watch shows every version. Deleting the Lease changes nothing: only a Lease can.
"""

from collections.abc import Callable

from shuffler.api.objects import Lease, Pause, is_older
from shuffler.kube.client import Client, named
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import Resource
from shuffler.runtime.environment import Environment


class PauseWatch:
    def __init__(
        self,
        client: Client,
        leases: Resource[Lease],
        name: str,
        watch_timeout: float,
        environment: Environment,
        *,
        on_change: Callable[[], None],
        on_lost: Callable[[], None],
    ) -> None:
        self._on_change, self._on_lost = on_change, on_lost
        self._version = ""  # Of the Lease that `pause` comes from.
        self.pause: Pause | None = None
        handlers = Handlers(self.observe, self._deleted, listing=self._forget_version)
        self._reflector = Reflector(
            client, leases, handlers, watch_timeout, field_selector=named(name), environment=environment
        )
        self.run = self._reflector.run

    @property
    def lost(self) -> bool:
        """There is a pause but no Lease. A watch that is behind may yet show a resume, and so must agree."""
        return self.pause is not None and not self._reflector.objects

    def observe(self, lease: Lease) -> None:
        """From the watch or from a reply. Either may be the later one."""
        if not is_older(lease.version, than=self._version):
            before, self.pause, self._version = self.pause, lease.pause, lease.version
            if self.pause is not before:
                self._on_change()

    def _deleted(self, _: Lease) -> None:
        if self.lost:
            self._on_lost()

    def _forget_version(self) -> None:
        """Versions go back when etcd is restored."""
        self._version = ""
