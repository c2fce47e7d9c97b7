"""One look at a cluster, for commands that cannot stay to watch."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from maintainer import Ledger, SchedulerState, state_by_age
from shuffler.errors import ShufflerError
from shuffler.kube.client import Client
from shuffler.kube.errors import NotFoundError
from shuffler.kube.leader_lease import find_leader_lease
from shuffler.kube.resources import LEASES, NM_NODES, NODE_PARTITIONS, NODES, SCHEDULERS, Resource, T
from shuffler.machines import Machines
from shuffler.objects import Kind, Pause, Scheduler
from shuffler.planning import planner
from shuffler.planning.planner import Snapshot
from shuffler.reporting.summary import Summary, summarize
from shuffler.roster import report_of
from shuffler.settings import Settings


@dataclass(frozen=True, slots=True)
class Survey:
    schedulers: Mapping[str, Scheduler]
    states: Mapping[str, SchedulerState]
    state_source: str
    ledger: Ledger
    leader: str | None
    pause: Pause | None

    def summary(self) -> Summary:
        plan = planner.plan(Snapshot(self.states, self.ledger.partitions))
        moves = sum(flow.count for flow in plan.flows)
        return summarize(self.states, self.schedulers, self.ledger.sizes, plan.targets, moves)


async def survey(client: Client, settings: Settings, wall_time: datetime) -> Survey:
    schedulers = {scheduler.name: scheduler for scheduler in await list_all(client, SCHEDULERS)}
    leader, pause, states = await _ask_leader(client, settings, wall_time)
    states = {name: state for name, state in states.items() if name in schedulers}
    source = f"the NodePartitions that {leader} writes" if states else "the age of each heartbeat"
    for name in sorted(schedulers.keys() - states.keys()):
        scheduler = schedulers[name]
        reference = scheduler.spec.lease
        lease = await client.get(LEASES.within(reference.namespace), reference.name) if reference else None
        states[name] = state_by_age(
            report_of(scheduler, lease),
            wall_time,
            settings.scheduler_timeout,
            require_heartbeat=settings.require_heartbeat,
        )
    machines, ledger = Machines(), Ledger()
    for kind, resource in ((Kind.NODE, NODES), (Kind.NM_NODE, NM_NODES)):
        for node in await list_all(client, resource):
            machines.observe(kind, node)
            if machine := machines.get(node.name):
                ledger.set_owner(node.name, machine.owner(schedulers))
    for owner in filter(None, ledger.sizes):
        states.setdefault(owner, SchedulerState.UNKNOWN)
    return Survey(schedulers, states, source, ledger, leader, pause)


async def _ask_leader(
    client: Client, settings: Settings, wall_time: datetime
) -> tuple[str | None, Pause | None, dict[str, SchedulerState]]:
    """A running leader has seen the heartbeats change, so its word is better than our guess."""
    lease = await find_leader_lease(client, settings.leader_elect_namespace)
    leader = lease.leader(wall_time)
    partitions = await list_all(client, NODE_PARTITIONS) if leader else []
    return leader, lease.pause, {p.name: p.status.state for p in partitions if p.status.state}


async def list_all(client: Client, resource: Resource[T]) -> list[T]:
    try:
        return (await client.list(resource)).items
    except NotFoundError as error:
        if resource.optional:
            return []
        raise ShufflerError(resource.if_absent or str(error)) from None
