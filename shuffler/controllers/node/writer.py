"""Writes owners: conditionally, on the Node first and then on the NMNode and CNR that follow it."""

from collections.abc import Callable, Mapping

import msgspec

from maintainer import EnqueueReason, Move
from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.cluster.machines import Machine, Machines
from shuffler.kube.client import Client
from shuffler.kube.errors import AlteredError, ConflictError, KubeError, NotFoundError
from shuffler.kube.resources import BY_KIND, NODES
from shuffler.kube.wire import format_time
from shuffler.reporting.metrics import Metrics
from shuffler.runtime.logs import Log
from shuffler.runtime.timing import WallClock

log = Log(__name__)

_MISMATCH = EnqueueReason.ANNOTATION_MISMATCH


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
        on_move: Callable[[Node, Move], None],
    ) -> None:
        self.resources = BY_KIND  # Replies go into the cache, so they must hold all that the watches read.
        self._client = client
        self._machines = machines
        self._metrics = metrics
        self._clock = clock
        self._may_write = may_write
        self._on_change = on_change
        self._on_move = on_move

    async def move(self, machine: Machine, move: Move, label: str | None) -> None:
        """One write sets the owner and the label, and ends any handoff."""
        if machine.primary.kind is not Kind.NODE:
            await self._confirm(machine)
        record = {
            "from": machine.primary.owner or "",
            "reason": move.reason,
            "cause": move.cause,
            "time": format_time(self._clock()),
        }
        owner = {keys.OWNER: move.target, keys.LAST_MOVE: msgspec.json.encode(record).decode()}
        await self._patch(machine.primary, {**_without_handoff(machine.primary), **owner}, label, move.reason)
        self._metrics.count_move(move.reason, "success")
        self._on_move(machine.primary, move)
        log.debug("Moved", node=machine.name, to=move.target, reason=move.reason, cause=move.cause)
        await self._align_followers(machine.name)

    async def set_handoff(
        self, node: Node, handoff: str | None, label: str | None, reason: EnqueueReason
    ) -> None:
        """Begin a phase, or with None abort. An answer that the new phase does not follow from is removed."""
        annotations = _without_handoff(node)
        if handoff is not None:
            annotations[keys.HANDOFF] = handoff
            if keys.HANDOFF in node.annotations:
                annotations.pop(keys.RESERVED, None)
        await self._patch(node, annotations, label, reason)

    async def relabel(self, node: Node, label: str | None) -> None:
        await self._patch(node, {}, label, _MISMATCH)
        self._metrics.count_move(_MISMATCH, "success")

    async def repair(self, machine: Machine) -> None:
        await self._confirm(machine)
        await self._align_followers(machine.name)

    async def _confirm(self, machine: Machine) -> None:
        """One watch can lag behind another, so what looks like a wrong follower may be a stale Node."""
        primary = machine.primary
        if primary.kind is Kind.NODE or await self._client.get(NODES, machine.name) is None:
            stored = await self._refresh(primary)
            if stored and (stored.uid, stored.owner) == (primary.uid, primary.owner):
                return
        raise OutdatedError

    async def _align_followers(self, name: str) -> None:
        machine = self._machines.get(name)
        if machine and (owner := machine.primary.owner):
            for follower in machine.disagreeing():
                await self._patch(follower, {keys.OWNER: owner}, follower.labels.get(keys.LABEL), _MISMATCH)
                self._metrics.count_move(_MISMATCH, "success")

    async def _patch(
        self, node: Node, annotations: Mapping[str, str | None], label: str | None, reason: EnqueueReason
    ) -> None:
        if not self._may_write():
            raise OutdatedError
        metadata = {"resourceVersion": node.version, "annotations": annotations}
        if node.labels.get(keys.LABEL) != label:
            metadata["labels"] = {keys.LABEL: label}
        try:
            reply = await self._client.patch(self.resources[node.kind], node.name, {"metadata": metadata})
        except NotFoundError:
            self._learn(node, None)
            raise OutdatedError from None
        except ConflictError:
            self._metrics.count_move(reason, "conflict")
            await self._refresh(node)
            raise OutdatedError from None
        except KubeError:
            self._metrics.count_move(reason, "error")
            raise
        stored = all(reply.annotations.get(key) == value for key, value in annotations.items())
        self._learn(node, reply)
        if not stored or reply.labels.get(keys.LABEL) != label:
            self._metrics.count_move(reason, "error")
            what = BY_KIND[node.kind].describe(node.name)
            raise AlteredError(f"cannot patch {what}: a mutating admission webhook undid the change")

    async def _refresh(self, node: Node) -> Node | None:
        stored = await self._client.get(self.resources[node.kind], node.name)
        self._learn(node, stored)
        return stored

    def _learn(self, cached: Node, stored: Node | None) -> None:
        if stored is None or stored.uid != cached.uid:
            self._machines.forget(cached)
        else:
            self._machines.overlay(stored)
        self._on_change(cached.name)


def _without_handoff(node: Node) -> dict[str, str | None]:
    return {key: None for key in (keys.HANDOFF, *keys.ANSWERS) if key in node.annotations}
