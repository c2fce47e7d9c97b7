"""Writes owners: conditionally, on the Node first and then on the NMNode and CNR that follow it."""

from collections.abc import Mapping
from functools import partial

import msgspec

from maintainer import EnqueueReason, Move
from shuffler.api import keys
from shuffler.api.objects import Kind, Node
from shuffler.cache.machines import Machine
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.errors import AlteredError, ConflictError, KubeError, NotFoundError, StatusError
from shuffler.kube.resources import NODES
from shuffler.partitions.changes import WriteEnded
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.labels import Labels, labels_during
from shuffler.runtime.logs import Log
from shuffler.units import format_time

log = Log(__name__)

_MISMATCH = EnqueueReason.ANNOTATION_MISMATCH
_ANNOTATIONS_TOO_LONG = "metadata.annotations: Too long"  # An object may have 256 KiB of them.


class OutdatedError(Exception):
    """The cache was behind the API server. Nothing was written, and the decision must be made again."""


class Writer:
    """Whatever a reply reveals goes into the state at once, as one more observation."""

    def __init__(self, state: ClusterState, client: Client, moves: Moves) -> None:
        self._moves = moves
        self._state = state
        self._client = client

    async def move(self, machine: Machine, move: Move, labels: Labels) -> None:
        """One write sets the owner and the labels, and ends any handoff."""
        if machine.primary.kind is not Kind.NODE:
            await self._confirm(machine)
        await self._set_owner(machine.primary, move, labels, dry_run=False)
        self._count(move.reason, "success")
        self._moves.committed(machine.primary, move)
        log.debug("Moved", node=machine.name, to=move.target, reason=move.reason, cause=move.cause)
        await self._align_followers(machine.name)

    async def check_move(self, node: Node, move: Move, labels: Labels) -> None:
        """Raises what `move` would, and stores nothing."""
        await self._set_owner(node, move, labels, dry_run=True)

    async def set_handoff(
        self, node: Node, handoff: str | None, labels: Labels, reason: EnqueueReason
    ) -> None:
        """Begin a phase, or with None abort. An answer that the new phase does not follow from is removed."""
        annotations = _without_handoff(node)
        if handoff is not None:
            annotations[keys.HANDOFF] = handoff
            if keys.HANDOFF in node.annotations:
                annotations.pop(keys.RESERVED, None)
        await self._patch(node, annotations, labels, reason)

    async def relabel(self, name: str) -> None:
        """The same write removes the annotation of a loan."""
        if (node := self._state.machines.primary(name)) is None:
            return
        labels = labels_during(self._state, node, self._moves[name].handoff)
        if labels != Labels.of(node) or keys.LOAN in node.annotations:
            await self._patch(node, _without_loan(node), labels, _MISMATCH)
            self._count(_MISMATCH, "success")

    async def repair(self, name: str) -> None:
        machines = self._state.machines
        if name in machines.disagreeing and (machine := machines.get(name)) and machine.primary.owner:
            await self._confirm(machine)
            await self._align_followers(name)

    async def _set_owner(self, node: Node, move: Move, labels: Labels, *, dry_run: bool) -> None:
        """The record of the move is left out if it does not fit. An older one would mislead, and goes."""
        time = format_time(self._state.clock())
        record = {"from": node.owner or "", "reason": move.reason, "cause": move.cause, "time": time}
        owner = {**_without_handoff(node), **_without_loan(node), keys.OWNER: move.target}
        patch = partial(self._patch, node, labels=labels, reason=move.reason, dry_run=dry_run)
        try:
            await patch(owner | {keys.LAST_MOVE: msgspec.json.encode(record).decode()})
        except StatusError as error:
            if _ANNOTATIONS_TOO_LONG not in str(error):
                raise
            log.recurring("A node's annotations leave no room to record its move", node=node.name)
            await patch(owner | {keys.LAST_MOVE: None})

    async def _confirm(self, machine: Machine) -> None:
        """One watch can lag behind another, so what looks like a wrong follower may be a stale Node."""
        primary = machine.primary
        if primary.kind is Kind.NODE or await self._client.get(NODES, machine.name) is None:
            stored = await self._refresh(primary)
            if stored and (stored.uid, stored.owner) == (primary.uid, primary.owner):
                return
        raise OutdatedError

    async def _align_followers(self, name: str) -> None:
        machine = self._state.machines.get(name)
        if machine and (owner := machine.primary.owner):
            for follower in machine.disagreeing():
                await self._patch(follower, {keys.OWNER: owner}, Labels.of(follower), _MISMATCH)
                self._count(_MISMATCH, "success")

    async def _patch(
        self,
        node: Node,
        annotations: Mapping[str, str | None],
        labels: Labels,
        reason: EnqueueReason,
        *,
        dry_run: bool = False,
    ) -> None:
        if not self._state.may_act:
            raise OutdatedError
        metadata = {"resourceVersion": node.version, "annotations": annotations}
        if changed := labels.patch_for(node):
            metadata["labels"] = changed
        resource = self._state.policy.resources[node.kind]  # A reply must hold all that the watch reads.
        try:
            reply = await self._client.patch(resource, node.name, {"metadata": metadata}, dry_run=dry_run)
        except NotFoundError:
            self._state.update_node(node, None)
            raise OutdatedError from None
        except ConflictError:
            self._count(reason, "conflict")
            await self._refresh(node)
            raise OutdatedError from None
        except KubeError:
            self._count(reason, "error")
            raise
        undone = {key for key, value in annotations.items() if reply.annotations.get(key) != value}
        if not dry_run:
            self._state.update_node(node, reply)
        if undone - {keys.LAST_MOVE} or Labels.of(reply) != labels:
            self._count(reason, "error")
            what = resource.describe(node.name)
            raise AlteredError(f"cannot patch {what}: a mutating admission webhook undid the change")

    async def _refresh(self, node: Node) -> Node | None:
        stored = await self._client.get(self._state.policy.resources[node.kind], node.name)
        self._state.update_node(node, stored)
        return stored

    def _count(self, reason: EnqueueReason, result: str) -> None:
        self._state.changes.emit(WriteEnded(reason, result))


def _without_loan(node: Node) -> dict[str, str | None]:
    return {keys.LOAN: None} if keys.LOAN in node.annotations else {}


def _without_handoff(node: Node) -> dict[str, str | None]:
    return {key: None for key in (keys.HANDOFF, *keys.ANSWERS) if key in node.annotations}
