"""Sends a bind, and learns the outcome of one whose answer was lost."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from shuffler.api import keys
from shuffler.errors import ShufflerError
from shuffler.kube.client import Client, busy_delay
from shuffler.kube.errors import ConflictError, KubeError
from shuffler.participant.resources import BINDINGS, PODS, Pod
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure

log = Log(__name__)


class BindRefusedError(ShufflerError):
    """This attempt has not bound the pod, and never will."""


class BindUnknownError(ShufflerError):
    """The pod may be bound, now or later. The library sees the bind through, so do not send another."""


async def send(client: Client, pod: Pod, node: str, *, needs_binder: bool) -> None:
    """The UID keeps a late request away from a new pod of the same name."""
    mark = {"annotations": {keys.NEEDS_BINDER: "true"}} if needs_binder else {}
    metadata = {"name": pod.name, "uid": pod.uid, **mark}
    binding = {"metadata": metadata, "target": {"kind": "Node", "name": node}}
    try:
        await client.create(BINDINGS.within(pod.namespace), binding, "binding")
    except KubeError as error:
        raise (BindUnknownError if error.may_have_landed else BindRefusedError)(str(error)) from error


def lost_to_a_rival(error: BaseException) -> bool:
    """The binder has refused the bind, or the pod is bound already."""
    return isinstance(error.__cause__, ConflictError)


async def resolve(
    client: Client,
    pod: Pod,
    node: str,
    owned: Callable[[], bool | None],
    send_again: Callable[[], Awaitable[None]],
) -> bool:
    """Returns whether the pod is on the node, once no earlier request can put it there, or the node is lost.

    An unbound pod proves nothing, since the request may still be on its way. A pod is bound only once,
    so sending the bind again is what makes the first one harmless. `owned` is None while nobody can tell.
    If the binder refuses the second, it has not admitted the first, and will judge that one too.
    """
    refused = False
    for failures in itertools.count(1):
        delay = PRODUCTION.backoff(Failure.REQUEST, failures)
        try:
            stored = await client.get(PODS.within(pod.namespace), pod.name)
            if stored is None or stored.uid != pod.uid:
                break
            if stored.node or stored.deleting:
                return stored.node == node
            if refused or (ours := owned()) is False:
                break
            if ours:
                await send_again()
                return True
        except ShufflerError as error:
            refused = refused or lost_to_a_rival(error)
            log.recurring("A bind of unknown outcome holds its node", pod=pod.name, node=node, problem=error)
            delay = busy_delay(error.__cause__ or error) or delay
        await asyncio.sleep(delay)
    return False
