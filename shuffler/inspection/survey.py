"""One look at a cluster, for commands that cannot stay to watch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from maintainer import SchedulerState, state_by_age
from shuffler.api.loan import LOANS_READY, Loan
from shuffler.api.objects import WRITES_REJECTED, Kind, Node, Pause, Scheduler
from shuffler.cluster.machines import Machine, Machines
from shuffler.cluster.pods import Pods
from shuffler.kube.client import Client, list_all
from shuffler.kube.leader_lease import find_leader_lease
from shuffler.kube.resources import LEASES, NODE_PARTITIONS, SCHEDULERS
from shuffler.planning.loans.groups import unlike_members
from shuffler.policy.source import Policy
from shuffler.settings import Settings


@dataclass(frozen=True, slots=True)
class Survey:
    schedulers: Mapping[str, Scheduler]
    states: Mapping[str, SchedulerState]  # Of the Schedulers, and of other owners where that is known.
    state_source: str
    nodes: Mapping[str, Machine]
    leader: str | None = None
    pause: Pause | None = None
    targets: Mapping[str, int] | None = None  # The leader's, if it has published them all.
    warnings: Sequence[str] = ()
    pods: Pods | None = None  # None: they have not been read.

    @property
    def loans(self) -> dict[str, Loan]:
        """By node. Also those that do not stand."""
        return {name: loan for name, machine in self.nodes.items() if (loan := Loan.of(machine.primary))}


async def survey(client: Client, settings: Settings, policy: Policy, wall_time: datetime) -> Survey:
    schedulers = {s.name: s.filled_from(policy.schedulers) for s in await list_all(client, SCHEDULERS)}
    leader_lease = await find_leader_lease(client, settings.leader_elect_namespace)
    leader = leader_lease.leader(wall_time)
    # A running leader has seen the heartbeats change, so its word is better than our guess.
    partitions = await list_all(client, NODE_PARTITIONS) if leader else []
    published = {p.name: p.status for p in partitions if p.status.state and p.name in schedulers}
    states = {name: status.state for name, status in published.items() if status.state}
    for name in sorted(schedulers.keys() - states.keys()):
        reference = schedulers[name].spec.lease
        lease = await client.get(LEASES.within(reference.namespace), reference.name) if reference else None
        states[name] = state_by_age(
            schedulers[name].report(lease),
            wall_time,
            settings.scheduler_timeout,
            require_heartbeat=settings.require_heartbeat,
        )
    kinds = (Kind.NODE, Kind.NM_NODE)
    nodes = machines_of([node for kind in kinds for node in await list_all(client, policy.resources[kind])])
    targets = {name: status.target_nodes for name, status in published.items()}
    if sum(targets.values()) == len(nodes):
        # The leader leaves no node with an owner that has no Scheduler, so it has given those up.
        owners = {machine.primary.owner for machine in nodes.values()}
        states = dict.fromkeys(sorted(filter(None, owners)), SchedulerState.INACTIVE) | states
    conditions = [condition for status in published.values() for condition in status.conditions]
    rejected = [each.message for each in conditions if each.reason == WRITES_REJECTED]
    no_loans = [each.message for each in conditions if each.type == LOANS_READY and each.status != "True"]
    return Survey(
        schedulers,
        states,
        f"the NodePartitions that {leader} writes" if published else "the age of each heartbeat",
        nodes,
        leader,
        leader_lease.pause,
        targets if published.keys() == schedulers.keys() else None,
        [*rejected[:1], *no_loans[:1], *unlike_members(schedulers.values())],
    )


def machines_of(nodes: Sequence[Node]) -> dict[str, Machine]:
    machines = Machines()
    for node in nodes:
        machines.observe(node)
    return {node.name: machine for node in nodes if (machine := machines.get(node.name))}
