"""Runs the real kube-scheduler as `shuffler scheduler-config` sets it up, standing in for the kubelet."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.scheduler_objects import FLAGS, Manifest
from shuffler.admin.yaml_writer import to_yaml
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.process import Process, go_runtime


def pod_body(name: str, scheduler: str, cpu: str | float) -> dict[str, object]:
    """A Pod for that scheduler to place. `cpu` is its request, in cores or as a quantity like "500m"."""
    container = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": str(cpu)}}}
    # No kubelet is there to confirm that a pod has stopped, so with a grace period it would never go.
    spec = {"schedulerName": scheduler, "terminationGracePeriodSeconds": 0, "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def start_kube_scheduler(
    plane: ControlPlane, namespace: str, account: str, configuration: Manifest, *flags: str
) -> Process:
    """With only the rights of that ServiceAccount."""
    directory = Path(tempfile.mkdtemp(prefix=f"{account}-", dir=plane.directory))
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    token = plane.request("POST", path, {"spec": {"expirationSeconds": 24 * 3600}})["status"]["token"]
    kubeconfig = plane.write_kubeconfig(directory / "kubeconfig", token=token)
    connection = {**(configuration.get("clientConnection") or {}), "kubeconfig": str(kubeconfig)}
    file = directory / "config.yaml"
    file.write_text(to_yaml(configuration | {"clientConnection": connection}, aliases=True))
    program = plane.binaries.kube_apiserver.with_name("kube-scheduler")
    if not shutil.which(program):
        raise ShufflerError(f"{program} is missing; unset KUBEBUILDER_ASSETS to fetch it")
    command = [str(program), f"--config={file}", *FLAGS, "--secure-port=0", *flags]
    # Not our environment, so that it cannot find a cluster that we happen to run in.
    return Process(command, directory / "kube-scheduler.log", env=go_runtime())


def has_led(process: Process) -> bool:
    return "successfully acquired lease" in process.output().lower()


@contextlib.contextmanager
def kube_scheduler(plane: ControlPlane, config: SchedulerConfig, *flags: str) -> Iterator[Process]:
    """It leads on entry, and has stopped on exit. The objects that it applied stay."""
    plane.apply(to_yaml(*config.objects()))
    account = config.namespace, config.object_name
    with start_kube_scheduler(plane, *account, config.configuration(), *flags) as process:
        process.wait_until(lambda: has_led(process), f"kube-scheduler {config.name}")
        try:
            yield process
        finally:
            process.terminate()  # It releases the Lease, so the next one of this name need not wait.
