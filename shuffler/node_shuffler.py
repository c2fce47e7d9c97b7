"""The whole controller: one state, the watches that fill it, and the controllers that read it.

Every replica watches. Only the leader asks plugins, plans and writes.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from shuffler.api.objects import Kind, Node, Scheduler
from shuffler.cache.binder_watch import BinderWatch
from shuffler.cache.leadership import LeadershipController
from shuffler.cache.node_watch import NodeWatch
from shuffler.cache.pod_watch import PodWatch
from shuffler.cache.policy_watch import PolicyWatch
from shuffler.cache.scheduler_watch import SchedulerWatch
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.partitions.eligibility.controller import EligibilityController
from shuffler.partitions.node.controller import NodeController
from shuffler.partitions.node.queue import NodeQueue
from shuffler.partitions.rebalance.controller import RebalanceController
from shuffler.partitions.status import Eligibility
from shuffler.plugins.registry import Registry
from shuffler.policy.source import Policy, PolicySource
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.reporter import Reporter
from shuffler.runtime.environment import PRODUCTION, Environment
from shuffler.runtime.supervision import Runnable, run_all
from shuffler.runtime.timing import WallClock, wall_clock
from shuffler.settings import Settings


class NodeShuffler:
    def __init__(
        self,
        client: Client,
        settings: Settings | None = None,
        *,
        registry: Registry | None = None,
        metrics: Metrics | None = None,
        clock: WallClock = wall_clock,
        environment: Environment = PRODUCTION,
    ) -> None:
        self.client = client
        self.settings, self.metrics = settings or Settings(), metrics or Metrics()
        policies = PolicySource(self.settings, registry)
        self.state = state = ClusterState(self.settings, policies.current, clock, environment)
        self.maintainer, self.machines = state.maintainer, state.machines
        self.schedulers: Mapping[str, Scheduler] = state.schedulers
        self.queue = NodeQueue(
            self.settings.max_moves_per_second, self.metrics.queue, environment=environment
        )
        events = {
            Kind.NODE: (self.add_node, self.update_node, self.delete_node),
            Kind.NM_NODE: (self.add_nm_node, self.update_nm_node, self.delete_nm_node),
        }
        self._parts: list[Runnable] = [  # They hear each change in this order.
            SchedulerWatch(state, client),
            NodeWatch(state, client, events),
            PolicyWatch(state, policies),
            BinderWatch(state, client),
            PodWatch(state, client),
            leadership := LeadershipController(state, client),  # May this replica act?
            EligibilityController(state),  # Who may own each node?
            rebalance := RebalanceController(state),  # Which nodes should move?
            nodes := NodeController(state, client, self.queue),  # Moves them.
            reporter := Reporter(state, client, self.metrics),
        ]
        self.election, self.reporter = leadership.election, reporter
        self._rebalance, self._nodes = rebalance, nodes

    async def run(self) -> None:
        """Run until cancelled. If any task fails, all stop. The Lease is released last."""
        try:
            await run_all(*(part.run for part in self._parts))
        finally:
            await self.election.release()
            await self.policy.close()

    @property
    def problem(self) -> str | None:
        """Why the cache cannot be trusted, or None when this replica is ready."""
        return self.state.problem

    @property
    def leading(self) -> bool:
        return self.election.leading

    @property
    def policy(self) -> Policy:
        return self.state.policy

    @property
    def classifier(self) -> Eligibility:
        return self.state.eligibility

    async def rebalance_scheduler_nodes(self) -> None:
        """Plan now, and queue the moves. Does nothing on a standby, or while the cache is not current."""
        await self._rebalance.rebalance()

    async def sync_up_node_and_cnr(self) -> None:
        """Queue every machine whose Node, NMNode, CNR and label do not agree."""
        await self._nodes.resync()

    def add_node(self, node: Node) -> None:
        self.state.observe_node(node)

    def update_node(self, old: Node, new: Node) -> None:
        self.state.observe_node(new)

    def delete_node(self, node: Node) -> None:
        self.state.forget_node(node)

    def add_nm_node(self, nm_node: Node) -> None:
        self.state.observe_node(replace(nm_node, kind=Kind.NM_NODE))

    def update_nm_node(self, old: Node, new: Node) -> None:
        self.add_nm_node(new)

    def delete_nm_node(self, nm_node: Node) -> None:
        self.state.forget_node(replace(nm_node, kind=Kind.NM_NODE))
