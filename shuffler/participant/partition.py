"""What a scheduler's own code sees: the nodes that it may use, their pods, and the guard around a bind."""

from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from shuffler.kube.client import Client, field_is
from shuffler.kube.errors import KubeError
from shuffler.participant import binds, marks
from shuffler.participant.binds import BindRefusedError
from shuffler.participant.ownership import UNFINISHED, Ownership
from shuffler.participant.resources import PODS, Node, Pod


class Partition:
    """Made by `participate`. Use it from that event loop only."""

    def __init__(
        self,
        client: Client,
        ownership: Ownership,
        scheduler_name: str,
        spawn: Callable[[Coroutine[None, None, None]], None],
        adopts: Sequence[str] = (),
    ) -> None:
        self._client = client
        self._ownership = ownership
        self._scheduler_names = (scheduler_name, *adopts)
        self._spawn = spawn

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
        await marks.mark_unschedulable(self._client, pod, message)

    async def bind(self, pod: Pod, node: str) -> None:
        """Binds under the guard. Raises BindRefusedError or BindUnknownError.

        If the binder refuses, its reason is the error's text, and `pods(node)` has been read again.
        """
        try:
            async with self.guard(pod, node):
                await self._send(pod, node)
        except BindRefusedError as error:
            if binds.lost_to_a_rival(error):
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
        self._ownership.hold(pod, node)
        try:
            yield
        except BindRefusedError:
            self._ownership.settle(pod, node, bound=False)
            raise
        except BaseException:
            self._spawn(self._resolve(pod, node))
            raise
        self._ownership.settle(pod, node, bound=True)

    async def _send(self, pod: Pod, node: str) -> None:
        await binds.send(self._client, pod, node, needs_binder=self._ownership.needs_binder)

    async def _resolve(self, pod: Pod, node: str) -> None:
        owned, send = partial(self._ownership.owns, node), partial(self._send, pod, node)
        bound = await binds.resolve(self._client, pod, node, owned, send)
        self._ownership.settle(pod, node, bound=bound)
