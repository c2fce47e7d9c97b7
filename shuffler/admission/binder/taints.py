"""Taints a node while a hold turns binds away. A scheduler forgets a refusal, and would choose it again."""

from collections.abc import Callable

from shuffler.admission.binder.ledger import Ledger
from shuffler.kube.client import Client
from shuffler.kube.errors import ConflictError, KubeError
from shuffler.kube.taints import set_held
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import for_each
from shuffler.runtime.timing import Wakeup, now

log = Log(__name__)

_PERIOD = 0.5


class Taints:
    """A leader also removes the taints that an earlier one has left."""

    def __init__(self, client: Client, ledger: Ledger, leads: Callable[[], object]) -> None:
        self._client, self._ledger, self._leads = client, ledger, leads
        self._wanted: dict[str, None] = {}
        self._wakeup = Wakeup()

    def want(self, node: str) -> None:
        if node not in self._wanted:
            self._wanted[node] = None
            self._wakeup.set()

    async def run(self) -> None:
        while True:
            await self._wakeup.wait(now() + _PERIOD)
            nodes = [*(self._wanted | self._ledger.tainted)]
            await for_each(nodes, self._reconcile, at_once=min(len(nodes), 4))

    async def _reconcile(self, node: str) -> None:
        held = self._ledger.is_held(node, now())
        if not held:
            self._wanted.pop(node, None)
        if held != (node in self._ledger.tainted) and self._leads():
            try:
                await set_held(self._client, node, held)
            except KubeError as error:
                if not isinstance(error, ConflictError):
                    log.recurring("Cannot change the taint of a held node", node=node, problem=str(error))
