"""One look at the pods, for whoever does not watch them."""

import math
from collections.abc import Collection
from dataclasses import replace

from shuffler.cluster.pods import Pods, Watching
from shuffler.inspection.survey import Survey
from shuffler.kube.client import Client, field_is
from shuffler.kube.errors import StatusError
from shuffler.kube.scheduling.nodes import NODE_SUMMARIES
from shuffler.kube.scheduling.pods import UNFINISHED, pod_summaries
from shuffler.kube.scheduling.volumes import CLAIM_SUMMARIES, STORAGE_CLASS_SUMMARIES, VOLUME_SUMMARIES
from shuffler.runtime.environment import in_batches


async def with_pods(client: Client, found: Survey) -> Survey:
    """Without the right to read them, it gets a warning instead."""
    try:
        return replace(found, pods=await read_pods(client, found))
    except StatusError as error:
        return replace(found, warnings=[*found.warnings, f"pending pods are left out: {error}"])


async def with_pods_if_grouped(client: Client, found: Survey) -> Survey:
    """Only a group's pods move nodes."""
    grouped = any(each.spec.group for each in found.schedulers.values())
    return await with_pods(client, found) if grouped else found


async def read_pods(client: Client, found: Survey) -> Pods:
    """The bound ones, and their nodes, are read only if there is something to lend or to return."""
    names = {name for scheduler in found.schedulers.values() for name in scheduler.scheduler_names}
    pods = await read_unbound_pods(client)
    if demand := _any_needs_node(pods, names):
        pods = await _list(client, UNFINISHED, await client.minor_version())
    if demand or found.loans:
        pods.nodes = {each.name: each for each in (await client.list(NODE_SUMMARIES)).items}
    if pods.nodes and any(pod.unbound.claims for pod in pods.pending.values()):
        for claim in (await client.list(CLAIM_SUMMARIES)).items:
            pods.update_claim(None, claim)
        pods.volumes = {each.name: each for each in (await client.list(VOLUME_SUMMARIES)).items}
        pods.storage_classes = {
            each.name: each for each in (await client.list(STORAGE_CLASS_SUMMARIES)).items
        }
    return pods


async def read_unbound_pods(client: Client) -> Pods:
    return await _list(client, f"{UNFINISHED},{field_is('spec.nodeName', '')}")


async def _list(client: Client, selector: str, minor: int | None = None) -> Pods:
    pods = Pods()
    async for pod in in_batches((await client.list(pod_summaries(lambda: minor), selector)).items):
        pods.update_pod(None, pod, -math.inf)  # When it was marked cannot be told from here.
    pods.watching = Watching.CURRENT
    return pods


def _any_needs_node(pods: Pods, names: Collection[str]) -> bool:
    return any(
        pod.needs_node and pod.unbound.workload.scheduler_name in names for pod in pods.pending.values()
    )
