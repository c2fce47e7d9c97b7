"""The baseline: the controller's patches with no process to start, no watch and no decisions."""

import time
from collections.abc import Iterable, Mapping

import msgspec

from benchmarks.api import PATCHING, connect, for_each, send
from benchmarks.cluster import StoredNode
from shuffler.kube.resources import NODES
from shuffler.sandbox import ControlPlane


async def time_patches(
    plane: ControlPlane,
    nodes: Iterable[StoredNode],
    annotations: Mapping[str, Mapping[str, str]],
    concurrency: int,
) -> float:
    """Seconds to give each node its `annotations`, on new connections. Encoding the patches is not timed."""
    patches = {
        NODES.path(node.name): msgspec.json.encode(
            {"metadata": {"resourceVersion": node.resource_version, "annotations": annotations[node.name]}}
        )
        for node in nodes
    }
    async with connect(plane) as session:
        started = time.monotonic()
        await for_each(
            patches, lambda path: send(session, "PATCH", path, patches[path], PATCHING), concurrency
        )
        return time.monotonic() - started
