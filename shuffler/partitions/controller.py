"""The parts that divide the nodes, and the one way by which a change of the cache reaches them."""

from functools import partial

from maintainer import LedgerView
from shuffler.cache.changes import NodeChanged, SchedulersChanged, StateChanged
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.partitions.changes import MoveChanged
from shuffler.partitions.decisions import Decisions
from shuffler.partitions.eligibility.controller import Eligibility
from shuffler.partitions.moves import Moves
from shuffler.partitions.node.controller import NodeController
from shuffler.partitions.node.overwrites import Overwrites
from shuffler.partitions.node.queue import NodeQueue
from shuffler.partitions.rebalance.controller import Rebalance
from shuffler.partitions.rebalance.demand import Demand
from shuffler.plugins.framework import Decision
from shuffler.runtime.supervision import run_all


class Partitions:
    """Its public side is `run` and a `PartitionsView`."""

    def __init__(self, state: ClusterState, client: Client, queue: NodeQueue) -> None:
        self._state = state
        self._demand = demand = Demand(state)  # Why is another plan needed?
        self._moves = moves = Moves(state)  # Where is each node going?
        decisions = Decisions(state, moves, demand)  # Where should this one go?
        self._eligibility = Eligibility(state, moves.ledger, decisions, demand)  # Who may own it?
        self._rebalance = Rebalance(state, moves, decisions, demand, self._eligibility)  # Which should move?
        self._nodes = NodeController(state, client, queue, moves, decisions, self._rebalance.wait)  # Writes.
        self._overwrites = Overwrites(state, moves, queue)
        state.changes.subscribe(self._follow_node, NodeChanged)
        state.changes.subscribe(self._follow, SchedulersChanged, StateChanged)

        self.ledger: LedgerView = moves.ledger
        self.rejections, self.stranded = moves.rejections, moves.stranded
        self.status = self._rebalance.status

    def decision(self, name: str) -> Decision | None:
        return self._eligibility.round.decision(name)

    async def run(self) -> None:
        wait = partial(self._rebalance.wait.run, on_overdue=self._nodes.look_again)
        await run_all(self._eligibility.run, self._rebalance.run, wait, self._nodes.run)

    def _follow_node(self, change: NodeChanged) -> None:
        if change.overwritten:
            self._overwrites.observe(change.overwritten)
        if self._moves.follow_node(change.name):
            self._demand.off_plan()
        self._eligibility.round.follow_node(change.name)
        self._state.changes.emit(MoveChanged(change.name))

    def _follow(self, _: object) -> None:
        """Each part compares the state with what it last saw."""
        self._moves.follow()
        self._eligibility.follow()
        self._rebalance.follow()
        self._nodes.follow()
