"""Runs the real kube-scheduler as `shuffler scheduler-config` sets it up, standing in for the kubelet."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path
from typing import Self

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.scheduler_objects import FLAGS
from shuffler.admin.yaml_writer import to_yaml
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.process import Process

_TIMEOUT = 120.0


def pod_body(name: str, scheduler: str, cpu: str | float) -> dict[str, object]:
    """A Pod for that scheduler to place. `cpu` is its request, in cores or as a quantity like "500m"."""
    container = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": str(cpu)}}}
    # No kubelet is there to confirm that a pod has stopped, so with a grace period it would never go.
    spec = {"schedulerName": scheduler, "terminationGracePeriodSeconds": 0, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


class KubeScheduler:
    """A context manager: it leads on entry, and has stopped on exit. The objects that it applied stay.

    It has only the rights of its ServiceAccount, and listens on no port. Unless `confined`, it has no
    Scheduler object and uses every node. A whole configuration may stand in place of `name` and `confined`.
    """

    process: Process

    def __init__(self, plane: ControlPlane, name: str | SchedulerConfig, *, confined: bool = True) -> None:
        self.config = SchedulerConfig(name, confined=confined) if isinstance(name, str) else name
        self.name = self.config.name
        self._plane = plane
        self._program = plane.binaries.kube_apiserver.with_name("kube-scheduler")
        if not shutil.which(self._program):
            raise ShufflerError(f"{self._program} is missing; unset KUBEBUILDER_ASSETS to fetch it")

    def __enter__(self) -> Self:
        self._plane.kubectl("apply", "--filename=-", stdin=to_yaml(*self.config.objects()))
        directory = Path(tempfile.mkdtemp(prefix=f"{self.config.object_name}-", dir=self._plane.directory))
        account = (self.config.object_name, f"--namespace={self.config.namespace}")
        token = self._plane.kubectl("create", "token", *account, "--duration=24h").strip()
        kubeconfig = self._plane.write_kubeconfig(directory / "kubeconfig", token=token)
        configuration = self.config.configuration()
        configuration.setdefault("clientConnection", {})["kubeconfig"] = str(kubeconfig)
        file = directory / "config.yaml"
        file.write_text(to_yaml(configuration))
        command = [str(self._program), f"--config={file}", *FLAGS, "--secure-port=0"]
        with contextlib.ExitStack() as stack:
            # An empty environment, so that it cannot find a cluster that we happen to run in.
            self.process = Process(command, directory / "kube-scheduler.log", env={})
            stack.callback(self.process.kill)
            self._wait_until_leading()
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()  # It releases the Lease, so the next one of this name need not wait.

    def _wait_until_leading(self) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while "successfully acquired lease" not in self.process.output().lower():
            if self.process.returncode is not None or time.monotonic() > deadline:
                raise ShufflerError(f"kube-scheduler {self.name} did not start: {self.process.last_line()}")
            time.sleep(0.1)
