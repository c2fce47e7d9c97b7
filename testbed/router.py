"""The sandbox's router, for any groups, and gone without a trace on exit."""

import base64
import contextlib
from collections.abc import Sequence
from typing import Any, Self

import trustme

from shuffler.admission.certificate.trust import SECRET
from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.router import RouterProcess, binder_right
from testbed.webhooks import binder_configuration, router_configuration


class Router(RouterProcess):
    """A context manager: the API server calls it on entry, and no longer on exit.

    The groups need not have members yet. With none, it is the binder alone. For one more replica, which
    the API server does not call, `start` another and do not enter it.
    """

    def __init__(
        self,
        plane: ControlPlane,
        groups: Sequence[str],
        *,
        flags: Sequence[str] = (),
        binder: bool = True,
        own_certificate: bool = False,
    ) -> None:
        super().__init__(plane)
        self._groups, self._flags = groups, flags
        self._binder, self._own_certificate = binder, own_certificate
        self.url = f"https://127.0.0.1:{self.port}/route"
        self.ca_file = self.directory / "ca.crt"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_pem.write_to_path(self.directory / "tls.key")
        certificate.cert_chain_pems[0].write_to_path(self.directory / "tls.crt")

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            for each in (*self.configurations(self.port), *(binder_right() if self._binder else ())):
                self._plane.request("PATCH", f"{_path(each)}?fieldManager=testbed&force=true", each)
                stack.callback(self._plane.request, "DELETE", _path(each))
            if self._own_certificate:
                stack.callback(self._plane.kubectl, "delete", "--ignore-not-found", "secret", SECRET)
            stack.callback(self.kill)
            self.start()
            if self._binder:
                self._wait_until_judging()
            if self._groups:
                self._wait_until_routing(self._groups[0])
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def configurations(self, port: int) -> list[dict[str, object]]:
        """Those that have the API server call that port of the loopback."""
        bundle = base64.b64encode(self.ca_file.read_bytes()).decode()
        trust = {} if self._own_certificate else {"caBundle": bundle}
        route, bind, evict = (
            {"url": f"https://127.0.0.1:{port}/{path}", **trust} for path in ("route", "bind", "evict")
        )
        named = {group: group for group in self._groups if group != DEFAULT_SCHEDULER}
        return [
            *([router_configuration(self._groups, route)] if self._groups else []),
            *([binder_configuration(named, bind, evict if self._groups else None)] if self._binder else []),
        ]

    def start(self) -> None:
        """Starts the process, also after a test has ended it, and waits until it is ready."""
        self._start(*([] if self._own_certificate else [f"--cert-dir={self.directory}"]), *self._flags)
        self._wait_until_ready()

    def kill(self) -> None:
        self.process.kill()  # Whichever runs by then.


def _path(manifest: dict[str, Any]) -> str:
    return f"/apis/{manifest['apiVersion']}/{manifest['kind'].lower()}s/{manifest['metadata']['name']}"
