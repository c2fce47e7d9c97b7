"""Marks a pod as kube-scheduler does when no node fits it."""

from contextlib import suppress

from shuffler.errors import InputError
from shuffler.kube.client import Client
from shuffler.kube.errors import ConflictError, NotFoundError
from shuffler.kube.wire import format_micro_time
from shuffler.participant.resources import PODS, Pod
from shuffler.runtime.timing import wall_clock

_TYPE = "PodScheduled"


async def mark_unschedulable(client: Client, pod: Pod, message: str) -> None:
    """A merge patch replaces all conditions, so only the version that they were read from takes it."""
    if not (pod.namespace and pod.name and pod.version):
        raise InputError(f"cannot mark pod {pod.name!r}: it needs a namespace, a name and a version")
    mark = {"type": _TYPE, "status": "False", "reason": "Unschedulable", "message": message}
    old = next((each for each in pod.conditions if each.get("type") == _TYPE), {})
    if pod.node or mark.items() <= old.items():
        return
    # A new message is no transition.
    since = old.get("lastTransitionTime") if old.get("reason") == mark["reason"] else None
    mark["lastTransitionTime"] = since or format_micro_time(wall_clock())
    conditions = [*(each for each in pod.conditions if each is not old), mark]
    patch = {"metadata": {"resourceVersion": pod.version}, "status": {"conditions": conditions}}
    with suppress(ConflictError, NotFoundError):
        await client.patch(PODS.within(pod.namespace), pod.name, patch, "status")
