"""Runs the real router on loopback, and has the API server call it."""

import base64
import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from shuffler.api import keys
from shuffler.api.routing import DEFAULT_SCHEDULER, MIRROR
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.kube_scheduler import pod_body
from shuffler.sandbox.process import Process, free_port

WEBHOOK = "zz-node-shuffler-router"  # Webhooks are called in the order of their names.
_TIMEOUT = 120.0


def webhook_configuration(
    groups: Sequence[str], client_config: Mapping[str, object], namespace: str = "node-shuffler"
) -> dict[str, object]:
    """What the chart installs. `namespace` is the router's own."""
    name, routed_from = "object.spec.schedulerName", f"oldObject.metadata.annotations['{keys.ROUTED_FROM}']"
    applied_again = (
        f"{name} != oldObject.spec.schedulerName && has(oldObject.metadata.annotations) && "
        f"'{keys.ROUTED_FROM}' in oldObject.metadata.annotations && {routed_from} == {name}"
    )
    unplaced = f"request.operation == 'CREATE' ? !has(object.spec.nodeName) : ({applied_again})"

    def webhook(prefix: str, names: list[str], exemptions: Mapping[str, str]) -> dict[str, object]:
        listed = json.dumps(names, separators=(",", ":"))
        conditions = {"names-a-group": f"{name} in {listed}", "new-or-applied-again": unplaced, **exemptions}
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "scope": "Namespaced"}
        return {
            "name": f"{prefix}.router.nodeshuffler.io",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "timeoutSeconds": 2,
            "rules": [{**pods, "operations": ["CREATE", "UPDATE"]}],
            "objectSelector": _all_but(keys.ROUTE, "false"),
            "matchConditions": [{"name": key, "expression": value} for key, value in conditions.items()],
        }

    named = sorted(set(groups) - {DEFAULT_SCHEDULER})
    webhooks = [webhook("groups", named, {})] if named else []
    if DEFAULT_SCHEDULER in groups:
        exemptions = {
            "not-of-a-daemon-set": "!has(object.metadata.ownerReferences) || "
            "!object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')",
            "not-a-mirror": "!has(object.metadata.annotations) || "
            f"!('{MIRROR}' in object.metadata.annotations)",
        }
        elsewhere = _all_but("kubernetes.io/metadata.name", *dict.fromkeys(["kube-system", namespace]))
        webhooks.append(
            webhook(DEFAULT_SCHEDULER, [DEFAULT_SCHEDULER], exemptions) | {"namespaceSelector": elsewhere}
        )
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": WEBHOOK},
        "webhooks": webhooks,
    }


def _all_but(key: str, *values: str) -> dict[str, object]:
    return {"matchExpressions": [{"key": key, "operator": "NotIn", "values": list(values)}]}


class Router:
    """A context manager: the API server calls it on entry, and no longer on exit.

    The groups need not have members yet.
    """

    process: Process

    def __init__(self, plane: ControlPlane, groups: Sequence[str], *, flags: Sequence[str] = ()) -> None:
        try:
            import trustme
        except ImportError as error:
            raise ShufflerError(
                "the sandbox needs the demo extra: pip install 'node-shuffler[demo]'"
            ) from error
        self._plane, self._groups, self._flags = plane, groups, flags
        self._authority = trustme.CA()
        self._port, self._metrics_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self._port}/route"
        self.metrics_url = f"http://127.0.0.1:{self._metrics_port}/metrics"
        self.directory = Path(tempfile.mkdtemp(prefix="router-", dir=plane.directory))
        self.ca_file = self.directory / "ca.crt"
        self._authority.cert_pem.write_to_path(self.ca_file)
        self.renew_certificate()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.callback(self._kill)
            self.start()
            bundle = base64.b64encode(self.ca_file.read_bytes()).decode()
            configuration = webhook_configuration(self._groups, {"url": self.url, "caBundle": bundle})
            self._plane.apply(json.dumps(configuration))
            stack.callback(self._plane.kubectl, "delete", "mutatingwebhookconfiguration", WEBHOOK)
            self._wait_until_called()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def renew_certificate(self) -> None:
        certificate = self._authority.issue_cert("127.0.0.1")
        certificate.private_key_pem.write_to_path(self.directory / "tls.key")
        certificate.cert_chain_pems[0].write_to_path(self.directory / "tls.crt")

    def start(self) -> None:
        """Starts the process, also after a test has ended it, and waits until it is ready."""
        flags = {
            "kubeconfig": self._plane.kubeconfig,
            "address": f"127.0.0.1:{self._port}",
            "metrics-address": f"127.0.0.1:{self._metrics_port}",
            "cert-dir": self.directory,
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

    def _kill(self) -> None:
        self.process.kill()  # Whichever runs by then.

    def _wait_until_called(self) -> None:
        probe, deadline = json.dumps(pod_body("probe", self._groups[0], 0)), time.monotonic() + _TIMEOUT
        while "shuffler_route_duration_seconds_count 0.0" in self.get("/metrics"):
            self._plane.kubectl("create", "--dry-run=server", "--validate=false", "--filename=-", stdin=probe)
            self._pause(deadline, "is not called by the API server")

    def _pause(self, deadline: float, failure: str) -> None:
        if self.process.returncode is not None or time.monotonic() > deadline:
            raise ShufflerError(f"the router {failure}: {self.process.last_line()}")
        time.sleep(0.05)
