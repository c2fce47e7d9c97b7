"""What is done about a node whose move the API server keeps rejecting, so that it stays in use meanwhile."""

from contextlib import suppress
from dataclasses import dataclass, replace

from shuffler.api import keys
from shuffler.api.objects import Pause
from shuffler.cluster import decisions
from shuffler.cluster.changes import MoveAbandoned, MoveChanged
from shuffler.cluster.state import ClusterState
from shuffler.controllers.node.handoff.driver import HandoffDriver
from shuffler.controllers.node.labels import label_for
from shuffler.controllers.node.writer import OutdatedError, Writer
from shuffler.kube.errors import KubeError
from shuffler.runtime.retry import Failure, Retry
from shuffler.runtime.timing import now


@dataclass(frozen=True)
class Rejections:
    state: ClusterState
    handoffs: HandoffDriver
    writer: Writer

    async def after_failure(self, name: str, retry: Retry) -> None:
        record = self.state.moves[name]
        if not record.keeps_failing(retry.failure):
            return
        if retry.failure is Failure.REJECTED:
            await self._put_back_in_service(name)
            await self._give_up(name, retry.answer)
        elif retry.failure is Failure.ERROR and record.handoff:
            timed_out = now() >= record.since + self.state.settings.handoff_timeout
            # If the abort gets through, the trouble is with the commit and not with the server.
            if timed_out and await self._put_back_in_service(name):
                await self._give_up(name, retry.answer)
        elif retry.failure is Failure.ERROR and name in self.state.moves.rejections:
            await self._give_up(name, retry.answer)

    async def _put_back_in_service(self, name: str) -> bool:
        """Undo what the move has done to the node so far. False if that fails as well."""
        if not (self.state.moves[name].move and (machine := self.state.machines.get(name))):
            return False
        with suppress(OutdatedError, KubeError):
            if keys.HANDOFF in machine.primary.annotations:
                await self.handoffs.step(machine, None)
                self.state.moves.end_write(name)
            elif self.state.pause is not Pause.ALL:
                await self.writer.relabel(name)  # A webhook may have undone the owner, and not the label.
            return True
        return False

    async def _give_up(self, name: str, answer: str) -> None:
        """For fairness another node moves. One that must leave counts for nobody until it is tried again."""
        state = self.state
        unwanted = await self._unwanted_target(name)
        if name not in state.ledger:
            return
        record, first = state.moves[name], name not in state.moves.rejections
        state.moves.rejections[name] = answer
        if record.move and state.must_leave(name):
            state.moves.update(name, refused_by=unwanted.union(record.refused_by or ()))
            state.rebalance.totals[record.move.target] -= 1
            state.moves.set(name, None)
            if first and record.move.reason.disruptive:
                state.changes.emit(MoveAbandoned(record.move.cause))
        else:
            decisions.refused(state, name)
            state.changes.emit(MoveChanged(name))

    async def _unwanted_target(self, name: str) -> frozenset[str]:
        """The move's target, if a dry run shows that another would do. Each call tries the next one."""
        state, record, node = self.state, self.state.moves[name], self.state.machines.primary(name)
        if not (node and record.move and state.must_leave(name)):
            return frozenset()
        if others := sorted(decisions.takers(state, name).keys() - {record.move.target}):
            other = replace(record.move, target=others[sum(record.failures.values()) % len(others)])
            with suppress(OutdatedError, KubeError):
                await self.writer.check_move(node, other, label_for(state, node, other.target))
                return frozenset([record.move.target])
        return frozenset()
