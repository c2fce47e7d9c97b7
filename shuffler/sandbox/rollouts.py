"""Rolls out the Deployments of `shuffler scheduler-config`, as a controller manager and a kubelet would."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

import yaml

from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.scheduler_objects import APPLICATION, NAME_LABEL, Manifest
from shuffler.errors import ShufflerError
from shuffler.sandbox.control_plane import ControlPlane
from shuffler.sandbox.kube_scheduler import has_led, start_kube_scheduler
from shuffler.sandbox.process import Process

_INTERVAL = 1.0

_Key = tuple[str, str]  # A Deployment's namespace and name.


class Rollouts:
    """A context manager that takes over the `running` schedulers. One process stands for all replicas.

    A process that exits stays down until its Deployment changes.
    """

    def __init__(self, plane: ControlPlane, running: Iterable[tuple[SchedulerConfig, Process]]) -> None:
        self._plane = plane
        self._processes = {(config.namespace, config.object_name): process for config, process in running}
        self._templates: dict[_Key, object] = {}  # What each process was started from.
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._templates = {key: each["spec"]["template"] for key, each in self._deployments().items()}
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for process in self._processes.values():
            process.kill()

    def _run(self) -> None:
        while not self._stopping.wait(_INTERVAL):
            with suppress(ShufflerError):
                self._sync(self._deployments())

    def _deployments(self) -> dict[_Key, Manifest]:
        found = self._plane.request(
            "GET", f"/apis/apps/v1/deployments?labelSelector={NAME_LABEL}={APPLICATION}"
        )
        return {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in found["items"]}

    def _sync(self, deployments: dict[_Key, Manifest]) -> None:
        wanted = {
            key: each["spec"]["template"] for key, each in deployments.items() if each["spec"]["replicas"]
        }
        for key in list(self._processes):
            if key not in wanted or wanted[key] != self._templates.get(key):
                self._processes.pop(key).terminate()
        for key, deployment in deployments.items():
            # As a pod does, it waits for a ConfigMap or a ServiceAccount that is missing or broken.
            with suppress(ShufflerError, yaml.YAMLError):
                if key in wanted and key not in self._processes:
                    self._processes[key], self._templates[key] = self._start(*key), wanted[key]
                self._report(key, deployment)

    def _start(self, namespace: str, name: str) -> Process:
        text = self._plane.kubectl("get", "configmap", name, "-n", namespace, "-o", "jsonpath={.data.*}")
        if not isinstance(configuration := yaml.safe_load(text), dict):
            raise ShufflerError(f"the ConfigMap {name} holds no configuration")
        return start_kube_scheduler(self._plane, namespace, name, configuration)

    def _report(self, key: _Key, deployment: Manifest) -> None:
        process, replicas = self._processes.get(key), deployment["spec"]["replicas"]
        ready = replicas if process and process.returncode is None and has_led(process) else 0
        status = {
            "observedGeneration": deployment["metadata"]["generation"],
            **dict.fromkeys(("replicas", "updatedReplicas"), replicas),
            **dict.fromkeys(("readyReplicas", "availableReplicas"), ready),
        }
        if any(deployment["status"].get(field, 0) != value for field, value in status.items()):
            path = "/apis/apps/v1/namespaces/{}/deployments/{}/status".format(*key)
            self._plane.request("PUT", path, deployment | {"status": status})
