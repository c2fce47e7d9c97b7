"""Runs the real kube-scheduler as `shuffler scheduler-config` sets it up, standing in for the kubelet."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path
from typing import Self

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.scheduler_objects import FLAGS, Manifest
from shuffler.admin.yaml_writer import to_yaml
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.process import Process, go_runtime

_TIMEOUT = 120.0


def pod_body(name: str, scheduler: str, cpu: str | float) -> dict[str, object]:
    """A Pod for that scheduler to place. `cpu` is its request, in cores or as a quantity like "500m"."""
    container = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": str(cpu)}}}
    # No kubelet is there to confirm that a pod has stopped, so with a grace period it would never go.
    spec = {"schedulerName": scheduler, "terminationGracePeriodSeconds": 0, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def start_kube_scheduler(
    plane: ControlPlane, namespace: str, account: str, configuration: Manifest, port: int = 0
) -> Process:
    """With only the rights of that ServiceAccount. On a `port` of the loopback it serves its metrics."""
    directory = Path(tempfile.mkdtemp(prefix=f"{account}-", dir=plane.directory))
    token = plane.kubectl("create", "token", account, f"--namespace={namespace}", "--duration=24h").strip()
    kubeconfig = plane.write_kubeconfig(directory / "kubeconfig", token=token)
    connection = {**(configuration.get("clientConnection") or {}), "kubeconfig": str(kubeconfig)}
    file = directory / "config.yaml"
    file.write_text(to_yaml(configuration | {"clientConnection": connection}, aliases=True))
    command = [str(_program(plane)), f"--config={file}", *FLAGS, f"--secure-port={port}"]
    if port:
        command += ["--bind-address=127.0.0.1", "--authorization-always-allow-paths=/metrics"]
        command += [f"--tls-cert-file={plane.ca_file}", f"--tls-private-key-file={plane.key_file}"]
    # Not our environment, so that it cannot find a cluster that we happen to run in.
    return Process(command, directory / "kube-scheduler.log", env=go_runtime())


def has_led(process: Process) -> bool:
    return "successfully acquired lease" in process.output().lower()


def _program(plane: ControlPlane) -> Path:
    return plane.binaries.kube_apiserver.with_name("kube-scheduler")


class KubeScheduler:
    """A context manager: it leads on entry, and has stopped on exit. The objects that it applied stay.

    Unless `confined`, it has no Scheduler object and uses every node. A whole configuration may stand in
    place of `name` and `confined`.
    """

    process: Process

    def __init__(
        self, plane: ControlPlane, name: str | SchedulerConfig, *, confined: bool = True, port: int = 0
    ) -> None:
        self.port = port
        self.config = SchedulerConfig(name, confined=confined) if isinstance(name, str) else name
        self.name = self.config.name
        self._plane = plane
        if not shutil.which(_program(plane)):
            raise ShufflerError(f"{_program(plane)} is missing; unset KUBEBUILDER_ASSETS to fetch it")

    def __enter__(self) -> Self:
        self._plane.apply(to_yaml(*self.config.objects()))
        config = self.config
        with contextlib.ExitStack() as stack:
            self.process = start_kube_scheduler(
                self._plane, config.namespace, config.object_name, config.configuration(), self.port
            )
            stack.callback(self.process.kill)
            self._wait_until_leading()
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()  # It releases the Lease, so the next one of this name need not wait.

    def _wait_until_leading(self) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while not has_led(self.process):
            if self.process.returncode is not None or time.monotonic() > deadline:
                raise ShufflerError(f"kube-scheduler {self.name} did not start: {self.process.last_line()}")
            time.sleep(0.1)
