"""What a scheduler's own code sees: the nodes that it may use, their pods, and the guard around a bind."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from shuffler.api import keys
from shuffler.errors import InputError, ShufflerError
from shuffler.kube.client import Client, busy_delay, field_is
from shuffler.kube.errors import ConflictError, KubeError, NotFoundError
from shuffler.kube.pods import UNFINISHED
from shuffler.kube.wire import format_micro_time
from shuffler.participant.ownership import Ownership
from shuffler.participant.resources import BINDINGS, PODS, Node, Pod
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import Tasks
from shuffler.runtime.timing import wall_clock

log = Log(__name__)


class BindRefusedError(ShufflerError):
    """This attempt has not bound the pod, and never will."""


class BindUnknownError(ShufflerError):
    """The pod may be bound, now or later. The library sees the bind through, so do not send another."""


class Partition:
    """Made by `participate`. Use it from that event loop only."""

    def __init__(self, client: Client, ownership: Ownership, names: Sequence[str], tasks: Tasks) -> None:
        self._client = client
        self._ownership = ownership
        self._scheduler_names = names
        self._tasks = tasks

    @property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes that may be bound to at this moment, by name. Empty while there is a `problem`.

        Our own come first. While a binder leads, those of our group's other members follow. Prefer the
        former, by `node.owner`, since a bind to the latter is more often refused.
        """
        return self._ownership.usable()

    @property
    def problem(self) -> str | None:
        """Why nothing may be bound at all."""
        return self._ownership.problem

    def pods(self, node: str) -> list[Pod]:
        """What takes room on a node: its unfinished pods when last read, and our binds since or in flight."""
        return self._ownership.pods(node)

    async def refresh(self, node: str) -> None:
        """Reads a node's pods again, to learn of those that have ended or that others have put there."""
        await self._ownership.read_pods(node)

    async def pending_pods(self) -> list[Pod]:
        """Lists our unbound pods, adopted ones too, less those that are gated, terminating or being bound."""
        busy = self._ownership.binding()  # One that lands during the list may be listed as unbound.
        pods: list[Pod] = []
        for name in self._scheduler_names:  # A field selector has no "or".
            selector = f"{field_is('spec.schedulerName', name)},spec.nodeName=,{UNFINISHED}"
            pods += (await self._client.list(PODS, selector)).items
        busy |= self._ownership.binding()
        return [
            pod for pod in pods if not (pod.uid in busy or pod.deleting or pod.spec.get("schedulingGates"))
        ]

    async def mark_unschedulable(self, pod: Pod, message: str) -> None:
        """Says that no node fits the pod, as kube-scheduler does for users and autoscalers.

        Does nothing if the pod has that mark already, or has changed or gone since it was listed.
        """
        if not (pod.namespace and pod.name and pod.version):
            raise InputError(f"cannot mark pod {pod.name!r}: it needs a namespace, a name and a version")
        mark = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        old = next((each for each in pod.conditions if each.get("type") == mark["type"]), {})
        if pod.node or mark.items() <= old.items():
            return
        # A new message is no transition.
        since = old.get("lastTransitionTime") if old.get("reason") == mark["reason"] else None
        mark["lastTransitionTime"] = since or format_micro_time(wall_clock())
        # A merge patch replaces all conditions, so only the version that they were read from takes it.
        conditions = [*(each for each in pod.conditions if each is not old), mark]
        patch = {"metadata": {"resourceVersion": pod.version}, "status": {"conditions": conditions}}
        with suppress(ConflictError, NotFoundError):
            await self._client.patch(PODS.within(pod.namespace), pod.name, patch, "status")

    async def bind(self, pod: Pod, node: str) -> None:
        """Binds under the guard. Raises BindRefusedError or BindUnknownError.

        If the binder refuses, its reason is the error's text, and `pods(node)` has been read again.
        """
        try:
            async with self.guard(pod, node):
                await self._send(pod, node)
        except BindRefusedError as error:
            if _lost_to_a_rival(error):
                with suppress(KubeError):  # The next refusal reads again.
                    await self.refresh(node)
            raise

    @asynccontextmanager
    async def guard(self, pod: Pod, node: str) -> AsyncIterator[None]:
        """Holds back `released` around one bind, which the block must send at once.

        Send it to `pods/binding`, with the pod's UID. A member of a group adds the annotation
        `nodeshuffler.io/needs-binder`, and calls `refresh` after a refusal.

        Leaving the block means that the pod is bound, and BindRefusedError that it is not. After any other
        exception, cancellation included, the node stays held while the library sees the bind through.
        """
        if not (pod.namespace and pod.name and pod.uid):
            raise BindRefusedError(f"cannot bind pod {pod.name!r}: it needs a namespace, a name and a uid")
        if problem := self._ownership.begin_bind(pod, node):
            raise BindRefusedError(f"cannot bind {pod.namespace}/{pod.name} to {node}: {problem}")
        try:
            yield
        except BindRefusedError:
            self._ownership.settle(pod, node, bound=False)
            raise
        except BaseException:
            self._tasks.set(pod.uid, partial(self._see_through, pod, node))
            raise
        self._ownership.settle(pod, node, bound=True)

    async def _send(self, pod: Pod, node: str) -> None:
        """The UID keeps a late request away from a new pod of the same name."""
        mark = {"annotations": {keys.NEEDS_BINDER: "true"}} if self._ownership.heartbeat.needs_binder else {}
        metadata = {"name": pod.name, "uid": pod.uid, **mark}
        binding = {"metadata": metadata, "target": {"kind": "Node", "name": node}}
        try:
            await self._client.create(BINDINGS.within(pod.namespace), binding, "binding")
        except KubeError as error:
            raise (BindUnknownError if error.may_have_landed else BindRefusedError)(str(error)) from error

    async def _see_through(self, pod: Pod, node: str) -> None:
        self._ownership.settle(pod, node, bound=await self._outcome(pod, node))

    async def _outcome(self, pod: Pod, node: str) -> bool:
        """Whether the pod is on the node, once no earlier request can put it there, or the node is lost.

        An unbound pod proves nothing, since the request may still be on its way. A pod is bound only once,
        so sending the bind again is what makes the first one harmless. If the binder refuses the second,
        it has not admitted the first, and will judge that one too.
        """
        refused = False
        for failures in itertools.count(1):
            delay = PRODUCTION.backoff(Failure.REQUEST, failures)
            try:
                stored = await self._client.get(PODS.within(pod.namespace), pod.name)
                if stored is None or stored.uid != pod.uid:
                    break
                if stored.node or stored.deleting:
                    return stored.node == node
                if refused or (ours := self._ownership.owns(node)) is False:
                    break
                if ours:
                    await self._send(pod, node)
                    return True
            except ShufflerError as error:
                refused = refused or _lost_to_a_rival(error)
                log.recurring(
                    "A bind of unknown outcome holds its node", pod=pod.name, node=node, problem=error
                )
                delay = busy_delay(error.__cause__ or error) or delay
            await asyncio.sleep(delay)
        return False


def _lost_to_a_rival(error: BaseException) -> bool:
    """The binder has refused the bind, or the pod is bound already."""
    return isinstance(error.__cause__, ConflictError)
