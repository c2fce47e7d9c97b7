"""The leader Lease, and the pause on it, as one replica knows them.

The election reads the leader Lease only now and then, and would miss a pause or a resume just before the
Lease is deleted. A watch shows every version. Deleting the Lease changes nothing: only a Lease can.
"""

from collections.abc import Callable

from shuffler.api import keys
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
        self._deleted_uid = ""
        self.lease: Lease | None = None  # Only the watch shows it to be gone, and so after all its versions.
        self.pause: Pause | None = None
        self.pause_annotations: dict[str, str] = {}  # What puts that pause on a new Lease.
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
            self.pause, self._version = lease.pause, lease.version
            kept = (keys.PAUSED, keys.PAUSE_NOTE) if lease.pause else ()
            self.pause_annotations = {key: lease.annotations[key] for key in kept if key in lease.annotations}
            self.lease = None if lease.uid == self._deleted_uid else lease
            self._on_change()

    def _deleted(self, lease: Lease) -> None:
        self._deleted_uid = lease.uid
        if self.lease and self.lease.uid == lease.uid:
            self.lease = None
            self._on_change()
        if self.lost:
            self._on_lost()

    def _forget_version(self) -> None:
        """Versions go back when etcd is restored."""
        self._version = self._deleted_uid = ""
