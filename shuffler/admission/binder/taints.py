"""Taints a node that a scheduler would choose again and again, since it forgets a refusal."""

from collections.abc import Callable

from shuffler.admission.binder.ledger import Ledger
from shuffler.admission.values import Pod
from shuffler.kube.client import Client
from shuffler.kube.errors import ConflictError, KubeError
from shuffler.kube.taints import set_held
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import Wakeup, now

log = Log(__name__)

_PERIOD = 0.5
_NEXT_TRY = 15.0  # A scheduler backs off for 10 s at most.


class Taints:
    """A leader also removes the taints that an earlier one has left."""

    def __init__(self, client: Client, ledger: Ledger, leads: Callable[[], object]) -> None:
        self._client, self._ledger, self._leads = client, ledger, leads
        # Each while room is held there, or for one pod's next try until some time.
        self._wanted: dict[str, tuple[Pod, float] | None] = {}
        self._wakeup = Wakeup()

    def want(self, node: str) -> None:
        """While room is held there."""
        if node not in self._wanted:
            self._wanted[node] = None
            self._wakeup.set()

    def avoid(self, node: str, pod: Pod) -> None:
        """For that pod's next try."""
        self.want(node)
        self._wanted[node] = pod, now() + _NEXT_TRY

    async def run(self) -> None:
        while True:
            await self._wakeup.wait(now() + _PERIOD)
            nodes = [*(self._wanted | self._ledger.tainted)]
            await for_each(nodes, self._reconcile, at_once=min(len(nodes), 4))

    async def _reconcile(self, node: str) -> None:
        pod, until = self._wanted.get(node) or (None, 0)
        avoided = pod and now() < until and self._ledger.waiting.get(pod.name, pod.uid)
        held = bool(avoided) or self._ledger.is_held(node, now())
        if not held:
            self._wanted.pop(node, None)
        if (known := self._ledger.nodes.get(node)) and known.held != held and self._leads():
            try:
                await set_held(self._client, node, held)
            except KubeError as error:
                if not isinstance(error, ConflictError):
                    log.recurring("Cannot change the taint of a held node", node=node, problem=str(error))
