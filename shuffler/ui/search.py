"""Finds nodes and pods by a part of their name, or as kubectl writes them."""

import asyncio
import heapq
from collections.abc import Sequence

from shuffler.api.selector import is_namespace_name, is_object_name
from shuffler.kube.client import Client, named
from shuffler.kube.errors import KubeError
from shuffler.kube.pods import POD_SUMMARIES
from shuffler.node_shuffler import NodeShuffler
from shuffler.spelling import kind_and_name
from shuffler.ui.on_demand import OnDemand
from shuffler.ui.waiting import Waiting

_MOST_MATCHES = 20
_PATIENCE = 5.0  # For the API server. Nodes are found without it.


async def search(shuffler: NodeShuffler, waiting: OnDemand[Waiting], text: str) -> dict[str, object]:
    """After a kind, a whole name finds that one alone. A pod that does not wait needs its whole name."""
    kind, text = kind_and_name(text.strip().lower())
    ledger, pods, problem = shuffler.partitions.ledger, list[str](), None
    nodes = [] if kind == "pod" else await asyncio.to_thread(_matches, text, list(ledger), bool(kind))
    if kind != "node":
        try:
            async with asyncio.timeout(_PATIENCE):
                found = await waiting.first()
                pods = await asyncio.to_thread(_matches, text, found.names if found else [], bool(kind))
                if not (pods or nodes):
                    pods = await _pods_named(shuffler.client, text)
            problem = waiting.problem
        except (KubeError, TimeoutError) as error:
            problem = str(error) or f"no answer within {_PATIENCE:g}s"
    return {
        "total": len(nodes),
        "names": heapq.nsmallest(_MOST_MATCHES, nodes),
        "podTotal": len(pods),
        "pods": heapq.nsmallest(_MOST_MATCHES, pods),
        "podsProblem": problem,
    }


def _matches(text: str, names: Sequence[str], prefer_whole: bool) -> list[str]:
    containing = [name for name in names if text in name]
    whole = [name for name in containing if prefer_whole and text in (name, name.partition("/")[2])]
    return whole or containing


async def _pods_named(client: Client, text: str) -> list[str]:
    namespace, _, name = text.rpartition("/")
    if not is_object_name(name) or (namespace and not is_namespace_name(namespace)):
        return []
    return [pod.name for pod in (await client.list(POD_SUMMARIES.within(namespace), named(name))).items]
