"""Runs the real router on loopback, and has the API server call it."""

import base64
import contextlib
import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from shuffler.admission.certificate.trust import SECRET
from shuffler.api.pods import DEFAULT_SCHEDULER
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.process import Process, free_port
from shuffler.sandbox.webhooks import binder_configuration, binder_right, router_configuration

_TIMEOUT = 120.0


def refusals(binds: Counter[str]) -> int:
    """Of `Router.binds`, those that the scheduler had to try again."""
    return binds.total() - sum(binds[result] for result in ("admitted", "unreadable", "unguarded"))


class Router:
    """A context manager: the API server calls it on entry, and no longer on exit.

    The groups need not have members yet. With none, it is the binder alone. For one more replica, which
    the API server does not call, `start` another and do not enter it.
    """

    process: Process

    def __init__(
        self,
        plane: ControlPlane,
        groups: Sequence[str],
        *,
        flags: Sequence[str] = (),
        binder: bool = True,
        own_certificate: bool = False,
    ) -> None:
        try:
            import trustme
        except ImportError as error:
            raise ShufflerError(
                "the sandbox needs the demo extra: pip install 'node-shuffler[demo]'"
            ) from error
        self._plane, self._groups, self._flags = plane, groups, flags
        self._binder, self._own_certificate = binder, own_certificate
        self._authority = trustme.CA()
        self.port, self._metrics_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}/route"
        self.metrics_url = f"http://127.0.0.1:{self._metrics_port}/metrics"
        self.directory = Path(tempfile.mkdtemp(prefix="router-", dir=plane.directory))
        self.ca_file = self.directory / "ca.crt"
        self._authority.cert_pem.write_to_path(self.ca_file)
        self.renew_certificate()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            for configuration in (*self.configurations(self.port), *([binder_right()] * self._binder)):
                self._plane.apply(json.dumps(configuration))
                stack.callback(self._delete, configuration)
            if self._own_certificate:
                stack.callback(self._plane.kubectl, "delete", "--ignore-not-found", "secret", SECRET)
            stack.callback(self.kill)
            self.start()
            self._wait_until_called()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def configurations(self, port: int) -> list[dict[str, object]]:
        """Those that have the API server call that port of the loopback."""
        bundle = base64.b64encode(self.ca_file.read_bytes()).decode()
        trust = {} if self._own_certificate else {"caBundle": bundle}
        route, bind = ({"url": f"https://127.0.0.1:{port}/{path}", **trust} for path in ("route", "bind"))
        named = {group: group for group in self._groups if group != DEFAULT_SCHEDULER}
        return [
            *([router_configuration(self._groups, route)] if self._groups else []),
            *([binder_configuration(named, bind)] if self._binder else []),
        ]

    def renew_certificate(self) -> None:
        certificate = self._authority.issue_cert("127.0.0.1")
        certificate.private_key_pem.write_to_path(self.directory / "tls.key")
        certificate.cert_chain_pems[0].write_to_path(self.directory / "tls.crt")

    def start(self) -> None:
        """Starts the process, also after a test has ended it, and waits until it is ready."""
        flags = {
            "kubeconfig": self._plane.kubeconfig,
            "address": f"127.0.0.1:{self.port}",
            "metrics-address": f"127.0.0.1:{self._metrics_port}",
            **({} if self._own_certificate else {"cert-dir": self.directory}),
        }
        command = [sys.executable, "-P", "-m", "shuffler", "router"]
        command += (f"--{key}={value}" for key, value in flags.items())
        env = {key: value for key, value in os.environ.items() if not key.startswith(("SHUFFLER_", "KUBE"))}
        self.process = Process([*command, *self._flags], self.directory / "router.log", env)
        deadline = time.monotonic() + _TIMEOUT
        while self.get("/readyz") != "ok\n":
            self._pause(deadline, "did not start")

    def get(self, path: str) -> str:
        """From the metrics address. Empty while nothing listens."""
        try:
            with contextlib.closing(
                HTTPConnection("127.0.0.1", self._metrics_port, timeout=10)
            ) as connection:
                connection.request("GET", path)
                return connection.getresponse().read().decode()
        except (OSError, HTTPException):
            return ""

    def leads(self) -> bool:
        return any(each.value for each in self._samples("leader_election_master_status"))

    def binds(self) -> Counter[str]:
        """Those that it has answered, by result and without zeros."""
        counts = Counter[str]()
        for each in self._samples("shuffler_binds_total"):
            counts[each.labels["result"]] += int(each.value)
        return +counts

    def _samples(self, name: str) -> list[Sample]:
        families = text_string_to_metric_families(self.get("/metrics"))
        return [each for family in families for each in family.samples if each.name == name]

    def kill(self) -> None:
        self.process.kill()  # Whichever runs by then.

    def _delete(self, configuration: dict[str, object]) -> None:
        self._plane.kubectl("delete", "--wait=false", "--filename=-", stdin=json.dumps(configuration))

    def _wait_until_called(self) -> None:
        """Each probe is a dry run."""
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "probe"}}
        probes: dict[str, tuple[str, object]] = {}
        if self._binder:
            probes["bind"] = "bindings", binding | {"target": {"name": "probe"}}
        if self._groups:
            probes["route"] = "pods", pod_body("probe", self._groups[0], 0)
        deadline = time.monotonic() + _TIMEOUT
        for path, (resource, body) in probes.items():
            raw = f"--raw=/api/v1/namespaces/default/{resource}?dryRun=All"
            while f"shuffler_{path}_duration_seconds_count 0.0" in self.get("/metrics"):
                with contextlib.suppress(ShufflerError):  # There is no such pod to bind.
                    self._plane.kubectl("create", raw, "--filename=-", stdin=json.dumps(body))
                self._pause(deadline, "is not called by the API server")

    def _pause(self, deadline: float, failure: str) -> None:
        if self.process.returncode is not None or time.monotonic() > deadline:
            raise ShufflerError(f"the router {failure}: {self.process.last_line()}")
        time.sleep(0.05)
