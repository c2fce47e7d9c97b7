"""Writes owners: conditionally, on the Node first and then on the NMNode and CNR that follow it."""

from collections.abc import Callable, Mapping

import msgspec

from maintainer import EnqueueReason, Move
from shuffler import keys
from shuffler.kube.client import Client
from shuffler.kube.errors import AlteredError, ConflictError, KubeError, NotFoundError
from shuffler.kube.resources import BY_KIND, NODES
from shuffler.kube.wire import format_time
from shuffler.logs import Log
from shuffler.machines import Machine, Machines
from shuffler.objects import Kind, Node
from shuffler.reporting.metrics import Metrics
from shuffler.timing import WallClock

log = Log(__name__)


class OutdatedError(Exception):
    """The cache was behind the API server. Nothing was written, and the decision must be made again."""


class OwnerWriter:
    """Whatever a reply reveals goes into the cache at once, and `on_change` is told the name."""

    def __init__(
        self,
        client: Client,
        machines: Machines,
        metrics: Metrics,
        clock: WallClock,
        may_write: Callable[[], bool],
        on_change: Callable[[str], None],
    ) -> None:
        self.resources = BY_KIND  # Replies go into the cache, so they must hold all that the watches read.
        self._client = client
        self._machines = machines
        self._metrics = metrics
        self._clock = clock
        self._may_write = may_write
        self._on_change = on_change

    async def move(self, machine: Machine, move: Move) -> None:
        if machine.kind is not Kind.NODE:
            await self._confirm(machine)
        record = {
            "from": machine.primary.owner or "",
            "reason": move.reason,
            "cause": move.cause,
            "time": format_time(self._clock()),
        }
        annotations = {keys.OWNER: move.target, keys.LAST_MOVE: msgspec.json.encode(record).decode()}
        await self._patch(machine.kind, machine.primary, annotations, move.reason)
        log.debug("Moved", node=machine.name, to=move.target, reason=move.reason, cause=move.cause)
        await self._align_followers(machine.name)

    async def repair(self, machine: Machine) -> None:
        await self._confirm(machine)
        await self._align_followers(machine.name)

    async def _confirm(self, machine: Machine) -> None:
        """One watch can lag behind another, so what looks like a wrong follower may be a stale Node."""
        if machine.kind is Kind.NODE or await self._client.get(NODES, machine.name) is None:
            stored = await self._refresh(machine.kind, machine.primary)
            if stored and (stored.uid, stored.owner) == (machine.primary.uid, machine.primary.owner):
                return
        raise OutdatedError

    async def _align_followers(self, name: str) -> None:
        machine = self._machines.get(name)
        if machine and (owner := machine.primary.owner):
            for kind in machine.disagreeing():
                await self._patch(
                    kind, machine.followers[kind], {keys.OWNER: owner}, EnqueueReason.ANNOTATION_MISMATCH
                )

    async def _patch(
        self, kind: Kind, node: Node, annotations: Mapping[str, str | None], reason: EnqueueReason
    ) -> None:
        if not self._may_write():
            raise OutdatedError
        patch = {"metadata": {"resourceVersion": node.version, "annotations": annotations}}
        try:
            reply = await self._client.patch(self.resources[kind], node.name, patch)
        except NotFoundError:
            self._learn(kind, node, None)
            raise OutdatedError from None
        except ConflictError:
            self._metrics.count_move(reason, "conflict")
            await self._refresh(kind, node)
            raise OutdatedError from None
        except KubeError:
            self._metrics.count_move(reason, "error")
            raise
        stored = all(reply.annotations.get(key) == value for key, value in annotations.items())
        self._metrics.count_move(reason, "success" if stored else "error")
        self._learn(kind, node, reply)
        if not stored:
            what = BY_KIND[kind].describe(node.name)
            raise AlteredError(f"cannot patch {what}: a mutating admission webhook undid the change")

    async def _refresh(self, kind: Kind, node: Node) -> Node | None:
        stored = await self._client.get(self.resources[kind], node.name)
        self._learn(kind, node, stored)
        return stored

    def _learn(self, kind: Kind, cached: Node, stored: Node | None) -> None:
        if stored is None or stored.uid != cached.uid:
            self._machines.forget(kind, cached)
        else:
            self._machines.overlay(kind, stored)
        self._on_change(cached.name)
