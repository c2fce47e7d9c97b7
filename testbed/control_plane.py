"""The sandbox's control plane, with what it takes to measure it and to make it fail."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import trustme

from shuffler.sandbox import control_plane
from shuffler.sandbox.binaries import Binaries, kubernetes_binaries
from shuffler.sandbox.process import Process

if TYPE_CHECKING:
    from kubernetes.client import Configuration


class ControlPlane(control_plane.ControlPlane):
    def __init__(self, binaries: Binaries | None = None, *, apiserver_flags: Sequence[str] = ()) -> None:
        super().__init__(binaries or kubernetes_binaries())
        self._apiserver_flags = tuple(apiserver_flags)

    def __exit__(self, *_: object) -> None:
        self.kill_apiserver()  # It may not be the one that was started on entry.
        super().__exit__()

    @property
    def apiserver_pid(self) -> int:
        return self._apiserver.pid

    @property
    def etcd_pid(self) -> int:
        return self._etcd.pid

    def configuration(self, *, token: str | None = None) -> "Configuration":
        """A new Configuration of the official client for this cluster, optionally as another user."""
        from kubernetes.client import Configuration  # Large, and seldom needed.

        return Configuration(
            host=self.url,
            api_key={"BearerToken": f"Bearer {token or self.token}"},
            ssl_ca_cert=str(self.ca_file),
            proxy="",  # Not the environment's, which the official client would use even for loopback.
        )

    def start_apiserver(self) -> None:
        """Starts the API server unless it runs, always on the same port and data, and waits for it."""
        if self._apiserver.returncode is not None:
            self.kill_apiserver()
            self._apiserver = self._start_apiserver()
            self._wait_until_ready()

    def stop_apiserver(self) -> None:
        """Stops it gracefully, as an upgrade would. etcd runs on."""
        self._apiserver.terminate()

    def kill_apiserver(self) -> None:
        """Stops it as a crash would. etcd runs on."""
        self._apiserver.kill()

    def _start_apiserver(self, *flags: str) -> Process:
        if not self.key_file.exists():  # The server would make an RSA key, which slows every handshake.
            authority = trustme.CA()
            certificate = authority.issue_cert("127.0.0.1", "localhost", "kubernetes.default.svc")
            certificate.private_key_pem.write_to_path(self.key_file)
            self.ca_file.write_bytes(certificate.cert_chain_pems[0].bytes() + authority.cert_pem.bytes())
        return super()._start_apiserver(*flags, *self._apiserver_flags)
