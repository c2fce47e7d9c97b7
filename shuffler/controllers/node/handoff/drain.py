"""Waits out the binds of a scheduler that knows nothing of handoffs.

kube-scheduler picks nodes far faster than it binds, so its backlog can outlast any fixed delay. The pods that
it might have put on a node are among those that were unbound once it had seen the node's label go. The
unschedulable mark alone clears none of them: a retried pod keeps it while it waits to be bound.
"""

import asyncio
from collections.abc import Callable

from shuffler.controllers.node.handoff.protocol import Outcome
from shuffler.kube.client import Client, busy_delay, field_is
from shuffler.kube.errors import KubeError
from shuffler.kube.pods import PODS
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import now

log = Log(__name__)

_SHORTEST_POLL = 0.05


async def wait_for_backlog(
    client: Client, scheduler_name: str, quiet: float, patience: float, needed: Callable[[], bool]
) -> Outcome:
    """Call this once the scheduler has seen the labels go. TIMEOUT means that the pods cannot be read."""
    selector = f"{field_is('spec.schedulerName', scheduler_name)},{field_is('spec.nodeName', '')}"
    noted: dict[str, bool] | None = None  # By UID: is it marked unschedulable?
    read_at = bound_at = changed_at = now()
    while needed():
        asked_at, rest = now(), None
        try:
            pods = (await client.list(PODS, selector)).items
        except KubeError as error:
            log.recurring("Cannot read pods for a drain", scheduler=scheduler_name, problem=str(error))
            if now() >= read_at + patience:
                return Outcome.TIMEOUT
            rest = busy_delay(error)
        else:
            read_at = now()
            left = {p.uid: p.unschedulable for p in pods if p.waiting and (noted is None or p.uid in noted)}
            if noted is None and not left:
                return Outcome.COMMITTED
            if left != noted:
                changed_at = read_at
            if noted is None or len(left) < len(noted):
                bound_at = read_at
            noted = left
            if all(left.values()) and asked_at >= bound_at + quiet:
                return Outcome.COMMITTED
            if not all(left.values()) and asked_at >= changed_at + patience:
                log.warning(
                    "Pods stay unbound; forcing the handoff", scheduler=scheduler_name, pods=len(left)
                )
                return Outcome.FORCED
        await asyncio.sleep(rest or max(quiet / 2, _SHORTEST_POLL))
    return Outcome.ABORTED
