"""Takes the API server's calls to a Service to one of its ready pods, as kube-proxy would.

The API server sends them through a Unix socket, as it does on a cluster with Konnectivity. So the chart's
webhooks and certificates work unchanged, and nothing dials a cluster IP.
"""

import asyncio
import itertools
import json
from contextlib import closing, suppress
from pathlib import Path

from testbed.cluster import Cluster
from testbed.stand_ins.deployments import Deployments
from testbed.stand_ins.service import copy


def egress_flag(socket: Path) -> str:
    """For the API server. It writes a file beside the socket."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket)}}}
    configuration = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    file = socket.with_suffix(".json")
    file.write_text(json.dumps(configuration))
    return f"--egress-selector-config-file={file}"


class Services:
    def __init__(self, cluster: Cluster, deployments: Deployments, socket: Path) -> None:
        self._cluster, self._deployments, self._socket = cluster, deployments, socket
        self._turns = itertools.count()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:

            def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
                tasks.create_task(self._connect(reader, writer))

            with closing(await asyncio.start_unix_server(accept, self._socket)):
                await asyncio.Future()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A connection stays with its pod, also once that is no longer ready."""
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            address = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            if not (ports := await self._endpoints(address)):
                writer.write(b"HTTP/1.1 503 No endpoints\r\n\r\n")
                return
            answers, requests = await asyncio.open_connection(
                "127.0.0.1", ports[next(self._turns) % len(ports)]
            )
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(copy(reader, requests), copy(answers, writer))

    async def _endpoints(self, address: str) -> list[int]:
        """A pod that has no port of the name in `targetPort` is no endpoint."""
        return [
            pod.ports[port["targetPort"]]
            for service in await self._cluster.items("/api/v1/services")
            for port in service["spec"]["ports"]
            if f"{service['spec']['clusterIP']}:{port['port']}" == address
            for pod in self._deployments.serving
            if pod.namespace == service["metadata"]["namespace"]
            and service["spec"]["selector"].items() <= pod.template["metadata"]["labels"].items()
            and port["targetPort"] in pod.ports
        ]
