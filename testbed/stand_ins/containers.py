"""One pod of a Deployment, as a process on loopback with the rights of its ServiceAccount."""

import asyncio
import base64
import json
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import yaml

from shuffler.sandbox.kube_scheduler import start_kube_scheduler
from shuffler.sandbox.process import Process, free_port
from testbed.cluster import Cluster

_ADDRESS = re.compile(r"(--[a-z-]*address)=.*:(\d+)")
_TOLERANCE = 10.0  # A ready pod stays so until three probes have failed.
_SYNCED = "attempting to acquire leader lease"  # What kube-scheduler logs once its caches are full.


@dataclass(eq=False)
class Container:
    namespace: str
    template: Any
    process: Process
    ports: Mapping[str, int] = field(default_factory=dict)  # Where each named port is on loopback.
    _probed: float = 0.0
    _passed: float = -math.inf  # When its readiness probe last did.

    @property
    def ready(self) -> bool:
        return self._passed > self._probed - _TOLERANCE

    @property
    def name(self) -> str:
        return str(self.template["spec"]["containers"][0]["name"])

    async def probe(self, session: aiohttp.ClientSession) -> None:
        self._probed = time.monotonic()
        if await self._passes(session):
            self._passed = self._probed

    async def _passes(self, session: aiohttp.ClientSession) -> bool:
        if not self.ports:
            return self.ready or _SYNCED in self.process.output().lower()
        probe = self.template["spec"]["containers"][0]["readinessProbe"]["httpGet"]
        try:
            async with session.get(f"http://127.0.0.1:{self.ports[probe['port']]}{probe['path']}") as answer:
                return answer.ok
        except aiohttp.ClientError:
            return False


async def start(cluster: Cluster, namespace: str, template: Any, sources: Mapping[str, Path]) -> Container:
    """`sources` has the folder of our code for each image tag. Raises if a volume's object is missing."""
    spec = template["spec"]
    account, container = spec["serviceAccountName"], spec["containers"][0]
    volumes = {each["name"]: await _files(cluster, namespace, each) for each in spec["volumes"]}
    if container["name"] == "kube-scheduler":
        configuration = yaml.safe_load(volumes["config"]["config.yaml"])
        process = await asyncio.to_thread(
            start_kube_scheduler, cluster.plane, namespace, account, configuration
        )
        return Container(namespace, template, process)

    root = Path(tempfile.mkdtemp(prefix=f"{account}-", dir=cluster.plane.directory))
    for mount in container["volumeMounts"]:
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True)
        for name, content in volumes[mount["name"]].items():
            (folder / name).write_bytes(content)
    ports = {each["containerPort"]: free_port() for each in container["ports"]}

    def on_this_machine(argument: str) -> str:
        if address := _ADDRESS.fullmatch(argument):
            return f"{address[1]}=127.0.0.1:{ports.get(int(address[2])) or free_port()}"
        return argument.replace("=/", f"={root}/")

    env = {
        "KUBECONFIG": str(await _kubeconfig(cluster, namespace, account, root / "kubeconfig")),
        "PYTHONPATH": str(sources[container["image"].rpartition(":")[2]]),
        "SSL_CERT_FILE": os.devnull,
    }
    command = [sys.executable, "-P", "-m", "shuffler", *map(on_this_machine, container["args"])]
    named = {each["name"]: ports[each["containerPort"]] for each in container["ports"]}
    return Container(namespace, template, Process(command, root / "container.log", env), named)


async def _files(cluster: Cluster, namespace: str, volume: Any) -> dict[str, bytes]:
    if "configMap" in volume:
        found = await cluster.get(f"/api/v1/namespaces/{namespace}/configmaps/{volume['configMap']['name']}")
        return {name: text.encode() for name, text in found["data"].items()}
    if "secret" in volume:
        found = await cluster.get(f"/api/v1/namespaces/{namespace}/secrets/{volume['secret']['secretName']}")
        return {name: base64.b64decode(text) for name, text in found["data"].items()}
    return {}


async def _kubeconfig(cluster: Cluster, namespace: str, account: str, path: Path) -> Path:
    """In a pod, the client's namespace is the pod's own."""
    request = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    token = (await cluster.post(request, {"spec": {}}))["status"]["token"]
    config = json.loads(cluster.plane.write_kubeconfig(path, token=token).read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    await asyncio.to_thread(path.write_text, json.dumps(config))
    return path
