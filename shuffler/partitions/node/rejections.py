"""What is done about a node whose move the API server keeps rejecting, so that it stays in use meanwhile.

The handoff is aborted, and a new one begins only after a dry run of the commit has passed. If the abort is
rejected too, the node stays Releasing, and counts against `--max-unavailable`.
"""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from maintainer import Move
from shuffler.api import keys
from shuffler.api.objects import Node, Pause
from shuffler.cache.state import ClusterState
from shuffler.kube.errors import KubeError
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.handoff.driver import HandoffDriver
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.labels import labels_for
from shuffler.partitions.node.writer import OutdatedError, Writer
from shuffler.runtime.retry import Failure, Retry
from shuffler.runtime.timing import now


@dataclass(frozen=True)
class Rejections:
    state: ClusterState
    moves: Moves
    decisions: Decisions
    handoffs: HandoffDriver
    writer: Writer

    async def after_failure(self, name: str, retry: Retry) -> None:
        record = self.moves[name]
        if not record.keeps_failing(retry.failure):
            return
        if retry.failure is Failure.REJECTED:
            await self._put_back_in_service(name)
            await self._give_up(name, retry.answer)
        elif retry.failure is Failure.ERROR and record.handoff:
            # An offered node is still in use, and may have spent its time waiting for the budget.
            since = record.since if record.releasing else max(record.since, record.erring_since)
            timed_out = now() >= since + self.state.settings.handoff_timeout
            # If the abort gets through, the trouble is with the commit and not with the server.
            if timed_out and await self._put_back_in_service(name):
                await self._give_up(name, retry.answer)
        elif retry.failure is Failure.ERROR and name in self.moves.rejections:
            await self._give_up(name, retry.answer)

    async def _put_back_in_service(self, name: str) -> bool:
        """Undo what the move has done to the node so far. False if that fails as well."""
        if not (self.moves[name].move and (machine := self.state.machines.get(name))):
            return False
        with suppress(OutdatedError, KubeError):
            if keys.HANDOFF in machine.primary.annotations:
                await self.handoffs.step(machine, None)
                self.moves.end_write(name)
            elif self.state.pause is not Pause.ALL:
                await self.writer.relabel(name)  # A webhook may have undone the owner, and not the label.
            return True
        return False

    async def _give_up(self, name: str, answer: str) -> None:
        """For fairness another node moves. One that must leave may get another target."""
        target_at_fault = await self._another_target_would_do(name)
        if name in self.moves.ledger:
            self.decisions.rejected(name, answer, target_at_fault=target_at_fault)

    async def _another_target_would_do(self, name: str) -> bool:
        """For a node that must leave. Each call tries the next one."""
        record, node = self.moves[name], self.state.machines.primary(name)
        if not (node and record.move and self.moves.must_leave(name)):
            return False
        if not (others := sorted(self.decisions.takers(name).keys() - {record.move.target})):
            return False
        other = replace(record.move, target=others[sum(record.failures.values()) % len(others)])
        # The second dry run tells a target that is not wanted from an outage that has just ended.
        return await self._would_pass(node, other) and not await self._would_pass(node, record.move)

    async def _would_pass(self, node: Node, move: Move) -> bool:
        with suppress(OutdatedError, KubeError):
            await self.writer.check_move(node, move, labels_for(self.state, node, move.target))
            return True
        return False
