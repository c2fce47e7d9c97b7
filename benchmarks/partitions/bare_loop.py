"""The baseline: the controller's patches with no process to start, no watch and no decisions."""

import os
import time
from collections.abc import Iterable, Mapping
from urllib.parse import urlencode

import msgspec

from benchmarks.measuring.usage import Cost, Meter, until_idle
from shuffler.kube.client import PAGE_SIZE
from shuffler.kube.resources import NODES
from testbed.api import METADATA_LIST, PATCHING, connect, send
from testbed.cluster import Page, StoredNode
from testbed.control_plane import ControlPlane
from testbed.tasks import for_each


async def time_patches(
    plane: ControlPlane,
    nodes: Iterable[StoredNode],
    annotations: Mapping[str, Mapping[str, str]],
    concurrency: int,
) -> Cost:
    """Gives each node its `annotations`, on new connections. Encoding the patches is not timed."""
    patches = {
        NODES.path(node.name): msgspec.json.encode(
            {"metadata": {"resourceVersion": node.resource_version, "annotations": annotations[node.name]}}
        )
        for node in nodes
    }
    await until_idle(plane.apiserver_pid)
    async with connect(plane) as session:
        meter = Meter(os.getpid(), plane.apiserver_pid)
        await for_each(
            patches, lambda path: send(session, "PATCH", path, patches[path], PATCHING), concurrency
        )
        return meter.read()


async def time_list(plane: ControlPlane) -> float:
    """Seconds to fetch the nodes' metadata in the controller's pages, decoding only the next token."""
    async with connect(plane) as session:
        started, token = time.monotonic(), ""
        while True:
            path = f"{NODES.path()}?{urlencode({'limit': PAGE_SIZE, 'continue': token})}"
            page = await send(session, "GET", path, headers={"Accept": METADATA_LIST})
            if not (token := msgspec.json.decode(page, type=Page).metadata.next_page):
                return time.monotonic() - started
